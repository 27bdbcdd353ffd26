/* Tells the C library's blocking functions by their names, and names the variables that locks are in. */
#pragma once

#include "base/map.h"
#include "runtime/runtime.h"

enum blocking_function {
    FUNCTION_NAMELESS, /* As a stripped library's inner functions are. */
    FUNCTION_OTHER,
    FUNCTION_SYSCALL,
    FUNCTION_MUTEX,
    FUNCTION_READ_LOCK,
    FUNCTION_WRITE_LOCK,
    FUNCTION_CONDITION,
    FUNCTION_SEMAPHORE,
    FUNCTION_ONCE,
    FUNCTION_GUARD,
};

struct libc_symbols {
    struct space *space;
    struct map functions; /* By pc. */
    struct map variables; /* From an address to its struct variable, or NULL. */
    uint64_t epoch;
};

void libc_symbols_deinit(struct libc_symbols *symbols);
enum blocking_function libc_function_of(struct libc_symbols *symbols, const struct unwound_frame *frame);
/* Such as "table_lock", or "buckets+0x28" for one inside a variable. Empty on the heap. Names are mangled. */
void libc_name_variable(struct libc_symbols *symbols, uint64_t address, bool with_offset,
                        char name[LOCK_OBJECT_SIZE]);
/* The function around a native frame, at its addresses in the process. */
bool libc_function_bounds(const struct unwound_frame *frame, struct code_range *function);
bool is_c_library(const struct module *module);
