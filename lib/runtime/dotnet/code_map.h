/*
 * From an address to the code that is there. The runtime divides its executable memory into "range sections":
 * heaps of JIT-compiled methods, ReadyToRun (precompiled) images, and stubs. A method is one or more
 * functions: its body, and a "funclet" for each catch, finally and filter block.
 * See src/coreclr/vm/codeman.h in dotnet/runtime.
 */
#pragma once

#include "runtime/dotnet/clr.h"

enum code_kind { CODE_NONE, CODE_STUB, CODE_JIT, CODE_READY_TO_RUN };

struct code_block {
    enum code_kind kind;
    bool is_collectible;
    /* The rest is not for stubs. */
    uint64_t start, end; /* Of the function. */
    uint64_t unwind_info;
    uint64_t method;       /* A MethodDesc; 0 where it is not known. */
    uint64_t method_start; /* Below `start` in a funclet. */
    uint64_t debug_info;   /* Or 0. */
};

/* False where the address is in no range section. Within one, the kind may still be CODE_NONE. */
bool clr_code_map_find(struct clr *clr, uint64_t address, struct code_block *block);

/* A sorted array of RUNTIME_FUNCTION, whose addresses count from `base`. */
struct function_table {
    uint64_t base, address;
    uint32_t count;
};

uint64_t clr_function_table_start(struct remote *remote, const struct function_table *table, uint32_t index);
/* Fills in the block's start, end and unwind_info. */
bool clr_function_table_find(struct remote *remote, const struct function_table *table, uint64_t address,
                             struct code_block *block, uint32_t *index);

/* For an address in the image at `base`, which holds that Module. */
void ready_to_run_find(struct clr *clr, uint64_t base, uint64_t module, uint64_t address,
                       struct code_block *block);
