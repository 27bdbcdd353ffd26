/*
 * The tables of one assembly's AOT code (mono/mini/aot-compiler.c). They number its methods: first the rows
 * of the assembly's MethodDef table, then the "extra" ones, which are generic instances and wrappers. What
 * else is known of a method lies in one "blob". None of this needs the image's symbols.
 */
#pragma once

#include "base/map.h"
#include "runtime/mono/source/assemblies.h"

enum aot_format {
    AOT_FORMAT_UNKNOWN, /* Only the methods' bounds can be read. */
    AOT_FORMAT_MONO_4,  /* And 5. */
    AOT_FORMAT_MONO_6,  /* Keeps lists of type arguments apart, to share them. */
};

/* In a full image, one stands before each method of a value type. */
#define AOT_UNBOX_TRAMPOLINE UINT32_MAX

struct aot_method {
    struct code_range code;
    uint32_t index; /* Or AOT_UNBOX_TRAMPOLINE. */
};

/* Addresses are the file's. */
struct aot_image {
    const struct arch *arch;
    struct memory *file;
    struct code_range code; /* Of all the methods. */
    enum aot_format format;
    uint64_t method_table, unbox_table, blob, exception_offsets, extra_table, assembly_table;

    /* The rest is read when it is first needed. */
    bool has_read_methods, has_read_references;
    VECTOR(struct aot_start {
        uint64_t address;
        uint32_t index;
    })
    starts;
    struct map extra_methods; /* From an index to an offset in the blob. */
    VECTOR(struct aot_assembly {
        char *name;
        char *guid;
        struct mono_assembly *found;
    })
    assemblies; /* Its own is first. */
};

/* `info` is the address of a MonoAotFileInfo in the process. False where it is none of that module's. */
bool aot_image_init(struct aot_image *image, struct remote *remote, const struct region *region,
                    struct memory *file, uint64_t info);
void aot_image_deinit(struct aot_image *image);

bool aot_image_find_method(struct aot_image *image, uint64_t address, struct aot_method *method);
/* Fills in extra_methods and assemblies. */
void aot_image_read_references(struct aot_image *image);
/* NO_IL_OFFSET where the image does not say. */
uint32_t aot_image_find_il_offset(const struct aot_image *image, const struct aot_method *method,
                                  uint64_t address);

/* Reads on through an image's tables. Once it has failed it gives zeros. */
struct aot_cursor {
    struct memory *file;
    uint64_t address;
    bool failed;
};

uint8_t aot_read_byte(struct aot_cursor *cursor);
/* A compressed integer of ECMA-335, or 0xff and four bytes. */
uint32_t aot_read_number(struct aot_cursor *cursor);
void aot_skip_numbers(struct aot_cursor *cursor, uint64_t count);
