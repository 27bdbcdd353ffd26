/* The garbage collector, which is found by its IGCHeap interface (src/coreclr/gc/gcinterface.h). */
#pragma once

#include "runtime/dotnet/clr.h"

/* Slots of IGCHeap's vtable. */
enum {
    GC_COLLECT = 28,
    GC_GET_MAX_GENERATION = 29,
    GC_GET_COUNT = 39,
    GC_WAIT_UNTIL_COMPLETE = 42,
    GC_ALLOCATE = 53
};
enum { GC_HISTORY_SIZE = 64 };

/* Start with {0}. */
struct clr_collector {
    uint64_t vtable;        /* 0 until it is found. */
    uint64_t count_address; /* Or 0. */
    uint64_t searched_at;
    unsigned searches;
    size_t change_count;
    struct gc_observation {
        uint64_t time;
        uint32_t count;
    } changes[GC_HISTORY_SIZE]; /* A ring. */
};

/* Looks at how many collections have begun, and returns that. It stays 0 where it cannot be read. */
uint32_t clr_collector_observe(struct clr_collector *collector, struct clr *clr,
                               const struct process *process);
/* No more than had begun by that time: 0 if it is before the first look. */
uint32_t clr_collector_count_at(const struct clr_collector *collector, uint64_t time);
