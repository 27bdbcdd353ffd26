/* The bounds of the methods in an AOT image that has no symbols, from the table by which Mono finds them. */
#pragma once

#include "base/string_table.h"
#include "space/space.h"

/* Addresses are the file's. Start with {0}. */
struct aot_methods {
    struct code_range code; /* Of all the methods. */
    uint64_t table;         /* 0 once it has been read. */
    VECTOR(uint64_t) starts;
    struct string_table names;
};

/* `info` is the address of mono_aot_file_info. Leaves `code` empty where that has an unknown form. */
void aot_methods_init(struct aot_methods *methods, struct process *process, const struct region *region,
                      uint64_t info);
void aot_methods_deinit(struct aot_methods *methods);
/* Gives the name, which is module+0xOFFSET; or NULL. */
const char *aot_methods_find(struct aot_methods *methods, struct process *process,
                             const struct region *region, uint64_t address, struct code_range *method);
