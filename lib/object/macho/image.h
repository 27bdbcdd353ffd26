/* A 64-bit Mach-O image, in a file or loaded in a process: its load commands, and where its tables lie. */
#pragma once

#include "base/text.h"
#include "object/macho/format.h"
#include "object/object.h"

struct macho_segment {
    char name[MACHO_NAME_SIZE + 1];
    uint64_t address, size, file_offset, file_size;
    uint32_t protection;
};

struct macho_code_section {
    uint64_t start, end;
    uint32_t stub_size; /* Not 0 in a section of stubs that jump to other images. */
};

/* Part of __LINKEDIT, by its offset in the file. */
struct macho_table {
    uint32_t offset, size;
};

struct macho_image {
    struct memory *memory;
    uint64_t base;  /* Where the header is in `memory`. */
    bool is_loaded; /* Segments lie at their addresses, not at their file offsets. */

    const struct arch *arch;
    uint32_t file_type, flags;
    uint64_t address; /* The header's, as linked. */
    uint8_t uuid[MACHO_UUID_SIZE];
    uint64_t uuid_address; /* 0 where there is no UUID. */
    char *install_name;    /* A library's; or NULL. */
    VECTOR(struct macho_segment) segments;
    VECTOR(struct macho_code_section) code; /* In address order. */
    struct code_range unwind_info;
    uint32_t symbol_offset, symbol_count;
    struct macho_table strings, function_starts;
};

/* False where no supported image is there. Call macho_image_deinit either way. */
bool macho_image_init(struct macho_image *image, struct memory *memory, uint64_t base, bool is_loaded);
void macho_image_deinit(struct macho_image *image);

/* Whether a segment holds code or data, unlike __PAGEZERO, __LINKEDIT and __DWARF. */
bool macho_segment_is_content(const struct macho_segment *segment);
/* Where, in the image's memory, a linked address of __TEXT is. */
uint64_t macho_locate_text(const struct macho_image *image, uint64_t address);
/* The same for a file offset within __LINKEDIT. */
uint64_t macho_locate_table(const struct macho_image *image, uint32_t offset);
/* Appends as much of a range as can be read, so that a false size costs no memory. True if that was all. */
bool macho_read_range(const struct macho_image *image, uint64_t position, uint64_t size, struct text *bytes);
