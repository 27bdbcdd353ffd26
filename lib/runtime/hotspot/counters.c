#include "runtime/hotspot/counters.h"

#include <string.h>

enum { MAX_ENTRIES = 4096 };

static const char *const names[COUNTER_COUNT] = {
    [COUNTER_UNLOADED_CLASSES] = "java.cls.unloadedClasses",
    [COUNTER_LOADED_CLASSES] = "java.cls.loadedClasses",
    [COUNTER_COMPILATIONS] = "sun.ci.totalCompiles",
    [COUNTER_YOUNG_PAUSES] = "sun.gc.collector.0.time",
    [COUNTER_FULL_PAUSES] = "sun.gc.collector.1.time",
    [COUNTER_CONCURRENT_PAUSES] = "sun.gc.collector.2.time",
};

const char *vm_counter_name(enum vm_counter counter)
{
    return names[counter];
}

/* Entries are only added. Each is filled in after its room is taken, with the offset of its data last. */
static void find_new(struct vm_counters *counters, struct vm *vm)
{
    uint64_t start = VM_STATIC(vm, counters_start), top = VM_STATIC(vm, counters_top);
    uint64_t first = start && !counters->next ? VM_GET(vm, start, counters_first) : 0;
    if (first)
        counters->next = start + first;
    for (int i = 0; i < MAX_ENTRIES && counters->next && counters->next < top; i++) {
        uint64_t entry = counters->next, data = VM_GET(vm, entry, counter_data);
        uint64_t length = VM_GET(vm, entry, counter_length);
        AUTO_TEXT name = {0};
        remote_name(&vm->remote, entry + VM_GET(vm, entry, counter_name), &name);
        if (vm->remote.failed || !data || !length)
            return;
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            if (strcmp(text_string(&name), names[counter]) == 0)
                counters->addresses[counter] = entry + data;
        counters->next += length;
    }
}

bool vm_counter_read(struct vm_counters *counters, struct vm *vm, enum vm_counter counter, uint64_t *value)
{
    vm->remote.failed = false;
    if (!counters->addresses[counter])
        find_new(counters, vm);
    return counters->addresses[counter] &&
           memory_read_word(&vm->remote.memory, counters->addresses[counter], sizeof *value, value);
}
