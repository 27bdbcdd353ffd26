/*
 * A sample is read some time after it was taken. A collection in between can free the code and classes that
 * were on its stack, and others can have their addresses a millisecond later. The VM's counters tell of that.
 */
#pragma once

#include "runtime/hotspot/counters.h"

/* Where no counter tells, code or a class that was on a stack is taken to last this much longer. */
#define SHORTEST_REUSE (20 * MILLISECOND)

/* Start with {0}. */
struct reuse_watch {
    struct vm_counters counters;
    uint64_t sum; /* Of the counters that move when something is freed. */
    bool has_sum;
    uint64_t checked_at;
    uint64_t freed_at; /* When the sum was last seen to have moved. */
    uint64_t blind_at; /* When there was last no sum to compare. */
};

/* Makes sure that the counters have been read since that time. */
void reuse_watch_check(struct reuse_watch *watch, struct vm *vm, uint64_t time);
/* Whether what was first seen at an address at one time may have got there after a sample at another. */
bool reuse_watch_doubts(struct reuse_watch *watch, struct vm *vm, uint64_t first_seen_at,
                        uint64_t sample_time);
