/* The counters that HotSpot keeps for jstat, unless it runs with -XX:-UsePerfData. */
#pragma once

#include "runtime/hotspot/vm.h"

enum vm_counter {
    COUNTER_UNLOADED_CLASSES,
    COUNTER_LOADED_CLASSES,
    COUNTER_COMPILATIONS,
    COUNTER_YOUNG_PAUSES, /* This and the rest are times, in nanoseconds. */
    COUNTER_FULL_PAUSES,
    COUNTER_CONCURRENT_PAUSES,
    COUNTER_COUNT,
};

/* Start with {0}. */
struct vm_counters {
    uint64_t addresses[COUNTER_COUNT];
    uint64_t next; /* The first entry that has not been looked at. */
};

const char *vm_counter_name(enum vm_counter counter);
/* False where the VM has no such counter, or not yet. */
bool vm_counter_read(struct vm_counters *counters, struct vm *vm, enum vm_counter counter, uint64_t *value);
