/* Java methods by the address of their Method: names, source files and lines. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/vm.h"

struct java_method {
    const char *name, *file; /* The file may be NULL. Both last as long as the VM. */
    uint64_t bytecode;
    uint32_t bytecode_size; /* 0 for a native method. */
    uint64_t read_at;
    uint64_t alive_at;      /* The sample that it was read for: a freed method stays readable for a while. */
    uint64_t first_seen_at; /* When this address first had this name. */
    size_t table_size;
    uint8_t line_table[];
};

/* Start with {0}. */
struct java_methods {
    struct map by_address;
    size_t bytes;
    uint64_t sample_time;
    uint64_t unloaded_at; /* What was alive before this may since have given way to another class. */
};

void java_methods_deinit(struct java_methods *methods);
/* NULL where no Method is there. The result lasts until the next call. */
const struct java_method *java_methods_find(struct java_methods *methods, struct vm *vm, uint64_t address);
/* The line of a bytecode index, or 0. */
uint32_t java_method_line(const struct vm *vm, const struct java_method *method, uint32_t index);
