/*
 * Tells cheaply whether an address may have passed to other code. That takes an allocation of dynamic code or
 * the unloading of a domain, and Mono counts both.
 */
#pragma once

#include "runtime/mono/jit/code_cache.h"
#include "runtime/mono/stats/counters.h"

/* Start with {0}. */
struct epochs {
    struct mono_counter domain_code, dynamic_code, mapped_code; /* Without their names; size 0 until found. */
    uint64_t value[LIFETIME_COUNT];
    uint64_t since[LIFETIME_COUNT]; /* When that value was first read; 0 for the first that is known. */
    bool were_known;
};

/* Where the counters cannot be read, each call starts new epochs. */
void epochs_read(struct epochs *epochs, const struct mono_counters *counters, struct remote *remote,
                 uint64_t now);
