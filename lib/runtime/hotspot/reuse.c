#include "runtime/hotspot/reuse.h"

void reuse_watch_check(struct reuse_watch *watch, struct vm *vm, uint64_t time)
{
    if (watch->checked_at > time)
        return;
    watch->checked_at = process_now(vm->process);
    remote_refresh(&vm->remote);
    uint64_t unloaded = 0, full = 0, concurrent = 0;
    bool had_sum = watch->has_sum;
    watch->has_sum = vm_counter_read(&watch->counters, vm, COUNTER_UNLOADED_CLASSES, &unloaded);
    /* Young collections free neither, and a collector need not have both of the other kinds. */
    vm_counter_read(&watch->counters, vm, COUNTER_FULL_PAUSES, &full);
    vm_counter_read(&watch->counters, vm, COUNTER_CONCURRENT_PAUSES, &concurrent);
    uint64_t sum = unloaded + full + concurrent;
    if (!had_sum || !watch->has_sum)
        watch->blind_at = process_now(vm->process);
    else if (sum != watch->sum)
        watch->freed_at = process_now(vm->process);
    watch->sum = sum;
}

bool reuse_watch_doubts(struct reuse_watch *watch, struct vm *vm, uint64_t first_seen_at,
                        uint64_t sample_time)
{
    if (first_seen_at <= sample_time)
        return false;
    reuse_watch_check(watch, vm, first_seen_at);
    return watch->freed_at > sample_time;
}
