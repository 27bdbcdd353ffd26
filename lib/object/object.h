/*
 * An executable or library, ELF or Mach-O. Addresses are the file's own, before any load bias.
 * A handle belongs to one thread; object_clone gives another thread its own.
 */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"

struct object;

/* A function's code. The start keeps the Thumb bit. */
struct code_range {
    uint64_t start, end;
};

struct object_segment {
    uint64_t address, file_offset, file_size, memory_size;
    bool executable, writable;
};

/* Strings belong to the object, and any may be NULL. Names are as the file has them: mangled. */
struct source_frame {
    const char *name, *file;
    uint32_t line;
    bool is_stub; /* It is a PLT entry, and has the name of the function that it leads to. */
};

typedef VECTOR(struct source_frame) source_frame_vector;

/* Where debug files are looked for, apart from beside the object. */
struct debug_search {
    const char *const *folders; /* The user's; NULL-terminated, or NULL. */
};

/* `is_indirect`: it only returns the address of the function that callers get. */
typedef void function_callback(void *context, const char *name, uint64_t address, bool is_indirect);

struct object_ops {
    void (*destroy)(struct object *object);
    /* NULL where the file can no longer be read. */
    struct object *(*clone)(const struct object *object);
    /* The rule from the file's unwind tables. A frame inside a call asks for its return address - 1. */
    bool (*find_rule)(struct object *object, uint64_t address, bool in_call, struct frame_rule *rule);
    /*
     * Applies a RULE_EXPRESSION: turns the registers into the caller's. `interrupted` tells that the caller's
     * pc is no return address. NULL where find_rule never gives that kind.
     */
    bool (*evaluate_rule)(struct object *object, uint64_t address, struct memory *stack,
                          struct registers *registers, bool *interrupted);
    /* The function around an address, from symbols, unwind entries or a list of function starts. */
    bool (*find_function)(struct object *object, uint64_t address, struct code_range *function);
    /* A defined symbol by its C name. A function's address keeps the Thumb bit. */
    bool (*find_symbol)(struct object *object, const char *name, uint64_t *address, uint64_t *size);
    /*
     * Appends the function at an address, then those inlined into it, outermost first. The first has a NULL
     * name, or nothing is appended, where no symbol covers the address.
     */
    void (*describe)(struct object *object, uint64_t address, source_frame_vector *frames);
    /* Whether find_function would have to sweep the code for this address, which is slow. May be NULL. */
    bool (*must_search_code)(struct object *object, uint64_t address);
    /* The name of the symbol around an address, or NULL. Reads no debug information. May be NULL. */
    const char *(*find_name)(struct object *object, uint64_t address);
    /* Goes through the functions that have symbols. May be NULL. */
    void (*list_functions)(struct object *object, function_callback *callback, void *context);
    /* As find_name, for variables too, and by a slow scan. May be NULL. */
    const char *(*find_symbol_at)(struct object *object, uint64_t address, uint64_t *start);
};

struct object {
    const struct object_ops *ops;
    const struct arch *arch;
    char *build_id;            /* Lower-case hex (a Mach-O's UUID), or NULL. */
    uint64_t build_id_address; /* Where its bytes are loaded, or 0. */
    uint64_t entry;            /* Where a program starts, or 0. */
    uint64_t offset_in_file;   /* Not 0 where it lies inside another file, such as a zip. */
    enum { ADA_UNASKED, ADA_PRESENT, ADA_ABSENT } ada; /* For the symbolizer. */
    VECTOR(struct object_segment) segments;
    struct memory *contents; /* The segments' bytes as the file has them; or NULL. */
};

static inline void object_destroy(struct object *object)
{
    if (object)
        object->ops->destroy(object);
}

/*
 * Finds a recorded module's file or debug file again, by build id, in the search folders and the system's.
 * NULL where there is none.
 */
struct object *object_find(const char *path, const char *build_id, const struct debug_search *search);
