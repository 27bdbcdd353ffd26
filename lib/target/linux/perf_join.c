#include "target/linux/perf_join.h"

#include <string.h>

#include "base/clock.h"

void perf_join_deinit(struct perf_join *join)
{
    text_deinit(&join->earlier);
}

static struct walk_outcome walk_with(struct target *target, struct thread *thread, struct capture *capture,
                                     struct memory_block rest)
{
    capture->stacks[1] = rest;
    return target->options.listener->walk(target->options.listener, &thread->base, capture);
}

static bool rest_is_unchanged(const struct memory_block *earlier, const struct memory_block *later,
                              const struct memory_block *copied)
{
    uint64_t end = later->address + later->size;
    uint64_t start = later->address + (later->address == copied->address ? copied->size : 0);
    return start < end && earlier->address <= start && end <= earlier->address + earlier->size &&
           memcmp(earlier->bytes + (start - earlier->address), later->bytes + (start - later->address),
                  (size_t)(end - start)) == 0;
}

bool perf_join_walk(struct perf_join *join, struct target *target, struct thread *thread,
                    struct capture *capture, struct walk_outcome *outcome)
{
    struct process *process = thread->base.process;
    struct capture live = {clock_now(), capture->registers};
    struct memory_block later;
    /* The plan learns only from a copy that reaches past the kernel's. */
    thread->plan.reach = MAX(thread->plan.reach, 2 * (uint64_t)capture->stacks[0].size);
    int attempts = STACK_PLAN_MAX_ATTEMPTS;
    do {
        stack_plan_prepare(&thread->plan, &target->buffer);
        stack_plan_copy(&thread->plan, process, &target->buffer, &live);
        later = live.stacks[live.stacks[1].size != 0];
        *outcome = walk_with(target, thread, capture, later);
    } while (stack_plan_learn(&thread->plan, &live, outcome) && --attempts);

    struct memory_block earlier =
        memory_block_over(join->earlier_address, join->earlier.data, join->earlier.length);
    bool is_verified = rest_is_unchanged(&earlier, &later, &capture->stacks[0]);
    /* Outer frames may hold variables that change. */
    if (!is_verified && earlier.size)
        is_verified = walk_with(target, thread, capture, earlier).fingerprint == outcome->fingerprint;
    text_truncate(&join->earlier, 0);
    text_append_bytes(&join->earlier, later.bytes, later.size);
    join->earlier_address = later.address;
    return is_verified && outcome->complete;
}
