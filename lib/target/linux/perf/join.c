#include "target/linux/perf/join.h"

#include <string.h>

#include "base/clock.h"

enum { MAX_PROVEN_STACKS = 4096 };

void perf_join_note_stopped_walk(struct perf_join *join, const struct walk_outcome *outcome)
{
    if (join->proven.count == MAX_PROVEN_STACKS)
        map_deinit(&join->proven);
    if (join->later.time && outcome->complete)
        map_slot(&join->proven, outcome->fingerprint);
}

void perf_join_deinit(struct perf_join *join)
{
    map_deinit(&join->proven);
    stack_buffer_deinit(&join->earlier.buffer);
    stack_buffer_deinit(&join->later.buffer);
}

static struct walk_outcome walk_with(struct linux_target *target, struct thread *thread,
                                     struct capture *capture, const struct stack_reading *reading)
{
    capture->stacks[1] = reading->rest;
    return target->options.listener->walk(target->options.listener, &thread->base, capture);
}

static struct walk_outcome read_and_walk(struct perf_join *join, struct linux_target *target,
                                         struct thread *thread, struct capture *capture)
{
    struct stack_reading *later = &join->later;
    struct capture live = {.time = clock_now(), .registers = capture->registers};
    struct walk_outcome outcome;
    /* The plan learns only from a copy that reaches past the kernel's. */
    thread->plan.reach = MAX(thread->plan.reach, 2 * (uint64_t)capture->stacks[0].size);
    int attempts = STACK_PLAN_MAX_ATTEMPTS;
    do {
        stack_plan_prepare(&thread->plan, &later->buffer);
        stack_plan_copy(&thread->plan, thread->base.process, &later->buffer, &live);
        later->rest = live.stacks[live.stacks[1].size != 0];
        outcome = walk_with(target, thread, capture, later);
    } while (stack_plan_learn(&thread->plan, &live, &outcome) && --attempts);
    later->time = live.time;
    join->same_from = 0;
    return outcome;
}

static bool rest_is_unchanged(struct perf_join *join, const struct memory_block *copied)
{
    const struct memory_block *earlier = &join->earlier.rest, *later = &join->later.rest;
    uint64_t end = later->address + later->size, copied_end = copied->address + copied->size;
    uint64_t start = copied_end - later->address <= later->size ? copied_end : later->address;
    if (start >= end || earlier->address > start || end > earlier->address + earlier->size)
        return false;
    uint64_t known = join->same_from ? join->same_from : end;
    if (start < known && memcmp(earlier->bytes + (start - earlier->address),
                                later->bytes + (start - later->address), (size_t)(known - start)) != 0)
        return false;
    join->same_from = MIN(start, known);
    return true;
}

bool perf_join_walk(struct perf_join *join, struct linux_target *target, struct thread *thread,
                    struct capture *capture, struct walk_outcome *outcome)
{
    bool has_later = join->later.time > capture->time;
    if (has_later) {
        *outcome = walk_with(target, thread, capture, &join->later);
    } else {
        struct stack_reading spare = join->earlier;
        join->earlier = join->later;
        join->later = spare;
    }
    if (!has_later || outcome->missing_address)
        *outcome = read_and_walk(join, target, thread, capture);
    if (!outcome->complete || !join->earlier.rest.size || !map_find(&join->proven, outcome->fingerprint))
        return false;
    /* Outer frames may hold variables that change. */
    return rest_is_unchanged(join, &capture->stacks[0]) ||
           walk_with(target, thread, capture, &join->earlier).fingerprint == outcome->fingerprint;
}

bool perf_join_is_too_new(const struct perf_join *join, uint64_t sample_time)
{
    return !join->earlier.time && join->later.time > sample_time;
}
