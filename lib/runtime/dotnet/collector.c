#include "runtime/dotnet/collector.h"

#include <string.h>

enum { FIRST_CANDIDATE = 30, LAST_CANDIDATE = 50, MAX_SEARCHES = 1000, CODE_SIZE = 16 };
#define SEARCH_INTERVAL (10 * MILLISECOND)

/* Where that instruction ends, if the slot's function starts with it, with or without a frame. Otherwise 0.
 */
static uint64_t match_function(struct remote *remote, uint64_t vtable, uint64_t slot, const char *start,
                               size_t size)
{
    uint64_t function = remote_pointer(remote, vtable + slot * CLR_WORD);
    uint8_t code[CODE_SIZE];
    const uint8_t *found = !remote->failed && memory_read(&remote->memory, function, code, sizeof code)
                               ? memmem(code, sizeof code, start, size)
                               : NULL;
    return found ? function + (uint64_t)(found - code) + size : 0;
}

/* g_pGCHeap moves about in the table, but only it leads to these two functions. */
static void search(struct clr_collector *collector, struct clr *clr)
{
    static const char return_2[] = "\xb8\x02\x00\x00", load_global[] = "\x8b\x05"; /* mov eax, ... */
    for (uint32_t index = FIRST_CANDIDATE; index <= LAST_CANDIDATE; index++) {
        struct remote *remote = clr_begin_reading(clr);
        uint64_t vtable = remote_pointer(remote, remote_pointer(remote, clr_variable(clr, index)));
        uint64_t operand = match_function(remote, vtable, GC_GET_COUNT, load_global, strlen(load_global));
        if (operand && match_function(remote, vtable, GC_GET_MAX_GENERATION, return_2, sizeof return_2)) {
            collector->vtable = vtable;
            collector->count_address =
                operand + sizeof(int32_t) + (uint64_t)(int32_t)remote_u32(remote, operand);
            return;
        }
    }
}

uint32_t clr_collector_observe(struct clr_collector *collector, struct clr *clr,
                               const struct process *process)
{
    if (!collector->vtable && collector->searches < MAX_SEARCHES &&
        (!collector->searches || process_now(process) > collector->searched_at + SEARCH_INTERVAL)) {
        collector->searches++;
        collector->searched_at = process_now(process);
        search(collector, clr);
    }
    uint32_t last = clr_collector_count_at(collector, UINT64_MAX), count;
    if (!collector->vtable ||
        !memory_read(clr->remote.source, collector->count_address, &count, sizeof count))
        return last;
    if (count != last || !collector->change_count)
        collector->changes[collector->change_count++ % GC_HISTORY_SIZE] =
            (struct gc_observation){.time = process_now(process), .count = count};
    return count;
}

uint32_t clr_collector_count_at(const struct clr_collector *collector, uint64_t time)
{
    for (size_t back = 1; back <= MIN(collector->change_count, (size_t)GC_HISTORY_SIZE); back++) {
        const struct gc_observation *change =
            &collector->changes[(collector->change_count - back) % GC_HISTORY_SIZE];
        if (change->time <= time)
            return change->count;
    }
    return 0;
}
