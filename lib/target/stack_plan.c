#include "target/stack_plan.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"

enum {
    FIRST_REACH = 32 * 1024,
    /* For the root frame's own words. */
    MARGIN = 256,
    SMALLEST_PAGE = 4096,
    OTHER_STACK_SPAN = 8 << 20,
};
#define MAX_REACH (UINT64_C(1) << 30)

void stack_buffer_deinit(struct stack_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct stack_buffer){0};
}

static uint64_t reach_of(const struct stack_plan *plan)
{
    return MAX(plan->reach, (uint64_t)FIRST_REACH);
}

void stack_plan_prepare(const struct stack_plan *plan, struct stack_buffer *buffer)
{
    size_t size = (size_t)reach_of(plan) * (plan->other_high ? CAPTURE_MAX_STACKS : 1);
    if (buffer->size >= size)
        return;
    free(buffer->bytes);
    buffer->bytes = xreallocarray(NULL, size, 1);
    buffer->size = size;
}

uint64_t stack_plan_depth(const struct stack_plan *plan, uint64_t sp)
{
    return sp < plan->top && plan->top - sp <= reach_of(plan) ? plan->top - sp : 0;
}

static struct memory_block copy_from(const struct stack_plan *plan, struct process *process, uint64_t start,
                                     uint8_t *room)
{
    uint64_t size = reach_of(plan);
    if (start < plan->top)
        size = MIN(size, plan->top - start);
    /* Up to the end of the page that the last whole walk reached, it is the same stack. */
    uint64_t last_known = stack_plan_depth(plan, start) ? MAX(plan->top - MARGIN - 1, start) : 0;
    uint64_t known = last_known ? MIN((last_known | (SMALLEST_PAGE - 1)) + 1 - start, size) : 0;
    struct memory *all = &process->memory, *careful = plan->careful_memory ?: all;
    size_t done = known ? all->read(all, start, room, (size_t)known) : 0;
    if (done == known && known < size)
        done += careful->read(careful, start + known, room + known, (size_t)(size - known));
    return memory_block_over(start, room, done);
}

/* A signal frame holds the interrupted sp, so the lowest pointer into the other stack is low enough. */
static uint64_t lowest_pointer(const struct stack_plan *plan, const struct memory_block *block, size_t word)
{
    uint64_t lowest = plan->other_high;
    for (size_t at = -block->address % word; at + word <= block->size; at += word) {
        uint64_t value = 0;
        memcpy(&value, block->bytes + at, word);
        if (value >= plan->other_low && value < lowest)
            lowest = value;
    }
    return lowest;
}

static void copy_probes(struct process *process, uint64_t time)
{
    process->swaps.copy_time = time;
    for (struct probe *probe = process->swaps.probes; probe < process->swaps.probes + process->swaps.count;
         probe++)
        if (!memory_read(&process->memory, probe->address, probe->bytes, PROBE_SIZE))
            memset(probe->bytes, 0, PROBE_SIZE);
}

void stack_plan_copy(const struct stack_plan *plan, struct process *process, struct stack_buffer *buffer,
                     struct capture *capture)
{
    copy_probes(process, capture->time);
    uint64_t sp = capture->registers.value[process->arch->stack_pointer];
    struct memory_block *first = &capture->stacks[0];
    *first = copy_from(plan, process, sp, buffer->bytes);
    capture->stacks[1] = memory_block_over(0, NULL, 0);
    bool holds_top = plan->top - sp <= first->size;
    if (!plan->other_high || (holds_top && !plan->passes_through_other))
        return;
    uint64_t start = lowest_pointer(plan, first, process->arch->word_size);
    if (start < plan->other_high)
        capture->stacks[1] = copy_from(plan, process, start, buffer->bytes + reach_of(plan));
}

static bool widen(struct stack_plan *plan, const struct memory_block *block, uint64_t missing_address)
{
    uint64_t end = block->address + block->size;
    if (end == plan->top) {
        plan->top = 0;
        return true;
    }
    /* A short copy ended at unmapped memory. */
    if (block->size < reach_of(plan) || reach_of(plan) >= MAX_REACH)
        return false;
    uint64_t wanted = MAX(reach_of(plan) * 4, missing_address - block->address + MARGIN);
    plan->reach = MIN(wanted, MAX_REACH);
    return true;
}

bool stack_plan_learn(struct stack_plan *plan, const struct capture *capture,
                      const struct walk_outcome *outcome)
{
    if (outcome->complete)
        plan->top = outcome->highest_address + MARGIN;
    uint64_t missing = outcome->missing_address;
    if (outcome->complete || !missing)
        return false;
    uint64_t sp = outcome->highest_address;
    for (size_t i = 0; i < CAPTURE_MAX_STACKS; i++) {
        const struct memory_block *block = &capture->stacks[i];
        bool is_on_block = block->size && sp - block->address <= block->size;
        if (is_on_block && missing >= sp && missing - sp < OTHER_STACK_SPAN)
            return widen(plan, block, missing);
    }
    /* The walk left the copied stack for another. */
    if (!plan->passes_through_other && !capture->stacks[1].size && missing >= plan->other_low &&
        missing < plan->other_high)
        return plan->passes_through_other = true;
    uint64_t low = missing - MIN(missing, (uint64_t)FIRST_REACH / 2);
    if (low == plan->other_low)
        return false;
    plan->other_low = low;
    plan->other_high = missing + OTHER_STACK_SPAN;
    return true;
}
