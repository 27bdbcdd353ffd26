/* Counts a runtime's trampolines by type. */
#pragma once

#include "runtime/mono/aot/pools.h"
#include "runtime/mono/jit/reader.h"

enum { TRAMPOLINE_TYPE_SIZE = 40 };

struct trampoline_count {
    char type[TRAMPOLINE_TYPE_SIZE];
    uint64_t count;
};

typedef VECTOR(struct trampoline_count) trampoline_count_vector;

/*
 * Appends the types in the order of their names. `pools` may be NULL. False where a table changed under the
 * count, which is then of no use.
 */
bool trampolines_count(struct mono_reader *reader, struct space *space, const struct aot_pools *pools,
                       trampoline_count_vector *counts);
