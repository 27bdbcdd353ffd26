/* One ELF file, open in libelf. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/reader.h"
#include "base/vector.h"

/* Start with {0}. Borrows its descriptor. */
struct elf_file {
    Elf *elf;
    void *view; /* A mapping that stands in for the descriptor; or NULL. */
    size_t view_size;
    Dwarf *dwarf;
    bool tried_dwarf;
    bool is_large_and_trusted; /* Only root or our own user can have written it. */
    VECTOR(void *) buffers;    /* Sections that were decompressed here. */
};

bool elf_file_open(struct elf_file *file, int fd);
/* Takes a private mapping of the whole file, which may be NULL. */
bool elf_file_open_view(struct elf_file *file, void *view, size_t size);
/* A mapped file can change after it was checked, so another user's is read unless it is too large for that.
 */
bool elf_file_may_map(const struct stat *status);
void elf_file_close(struct elf_file *file);

/* Also gives its header. NULL where it has no name. */
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header);
/* NULL where the section is absent or has no bytes in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
bool elf_file_has_section(const struct elf_file *file, const char *name);
/* The executable section around an address. */
bool elf_file_code_section(const struct elf_file *file, uint64_t address, GElf_Shdr *header);
/* Empty where the section is absent. */
struct reader elf_file_section_bytes(const struct elf_file *file, const char *name);
/* Also finds .zdebug_NAME. */
bool elf_file_has_dwarf(const struct elf_file *file, const char *name);
bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment);
/* The file's bytes from a load address on: `size` of them, or all up to the segment's end if that is less. */
Elf_Data *elf_file_loaded_bytes(const struct elf_file *file, uint64_t address, uint64_t size, Elf_Type type);
/* In hex, for the caller to free; or NULL. `address` may be NULL. */
char *elf_file_build_id(const struct elf_file *file, uint64_t *address);
/* Loads the DWARF sections on first use. NULL where there are none. */
Dwarf *elf_file_dwarf(struct elf_file *file);
