/* A full-AOT program cannot make code, so its trampolines come from fixed pools in mscorlib's image. */
#pragma once

#include "runtime/mono/jit/jit_table.h"

enum { AOT_POOL_COUNT = 6 };

/* Addresses in the loaded module, which stay as they are while the runtime runs. */
struct aot_pools {
    uint64_t used, limits; /* Arrays of 32-bit numbers, by pool. */
    uint64_t slots;        /* For each trampoline of pool 0, the generic trampoline and its argument. */
};

/* False where no loaded image has pools. */
bool aot_pools_locate(const struct jit_tables *tables, struct aot_pools *pools);
/* The --aot option that sets a pool's size. */
const char *aot_pool_option(unsigned pool);
/* What its trampolines are called elsewhere. */
const char *aot_pool_kind(unsigned pool);
