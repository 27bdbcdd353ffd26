/* Java methods by the address of their Method: names, source files and lines. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/vm.h"

/* Code or a class that was on a stack cannot be found dead, freed and replaced any sooner. */
#define SHORTEST_REUSE (20 * MILLISECOND)

struct java_method {
    const char *name, *file; /* The file may be NULL. Both last as long as the VM. */
    uint64_t bytecode;
    uint32_t bytecode_size;          /* 0 for a native method. */
    uint64_t read_at, first_read_at; /* The second is when this address first had this name. */
    size_t table_size;
    uint8_t line_table[];
};

/* Start with {0}. */
struct java_methods {
    struct map by_address;
    size_t bytes;
    uint64_t unloaded_at; /* What was read before this may since have given way to another class. */
};

void java_methods_deinit(struct java_methods *methods);
/* NULL where no Method is there. The result lasts until the next call. */
const struct java_method *java_methods_find(struct java_methods *methods, struct vm *vm, uint64_t address);
/* Whether the address may have been another class's method at that time. */
bool java_method_is_in_doubt(const struct java_methods *methods, const struct java_method *method,
                             uint64_t time);
/* The line of a bytecode index, or 0. */
uint32_t java_method_line(const struct vm *vm, const struct java_method *method, uint32_t index);
