#include "analysis/stalls/standing.h"

#include "base/clock.h"
#include "base/util.h"

/* However short --over is, threads are read one at a time, and a cycle must be seen again and again. */
#define SHORTEST_STANDSTILL (100 * MILLISECOND)
enum { FEWEST_READINGS = 3 };

static void end_hang(struct standing *standing)
{
    standing->hang_end = MIN(standing->hang_end, standing->latest.time);
}

static void forget_wait(struct standing *standing)
{
    standing->wait = (struct sample){0};
    end_hang(standing);
}

void standing_add(struct standing *standing, struct stall_stacks *stacks, const struct sample *sample)
{
    if (sample->stack != standing->latest.stack &&
        !stall_stacks_is_within(stacks, sample->stack, standing->place)) {
        standing->place = 0;
        forget_wait(standing);
    }
    if (!standing->place && sample->state != THREAD_RUNNING) {
        standing->place = stall_stacks_facts(stacks, sample->stack).place;
        standing->place_time = sample->time;
    }
    if (sample->lock && sample->owner) {
        if (sample->lock != standing->wait.lock || sample->owner != standing->wait.owner) {
            forget_wait(standing);
            standing->wait_time = sample->time;
        }
        standing->wait = *sample;
    }
    standing->latest = *sample;
}

void standing_keep_stacks(struct standing *standing, struct stall_stacks *stacks,
                          struct stack_compaction *compaction)
{
    standing->latest.stack = stack_compaction_keep(compaction, standing->latest.stack);
    standing->wait.stack = stack_compaction_keep(compaction, standing->wait.stack);
    standing->place = stall_stacks_facts(stacks, stack_compaction_keep(compaction, standing->place)).path;
}

bool standing_was_hung(const struct standing *standing, const struct sample *sample)
{
    return standing->hang_end && sample->time >= standing->hang_start && sample->time <= standing->hang_end;
}

static uint64_t standstill_time(const struct profile *profile, const struct stall_options *options)
{
    return MAX(options->over, MAX(SHORTEST_STANDSTILL, FEWEST_READINGS * profile->settings.period));
}

/* The time for which all of its threads were seen in it at once. */
static uint64_t common_time(const struct deadlock *deadlock, const struct map *by_thread, uint64_t *start)
{
    uint64_t end = UINT64_MAX;
    *start = 0;
    vector_for_each (sample, &deadlock->cycle) {
        const struct standing *standing = map_get_pointer(by_thread, sample->thread);
        *start = MAX(*start, standing->wait_time);
        end = MIN(end, sample->time);
    }
    return end - MIN(end, *start);
}

/* Returns whether any of them was known to hang. */
static bool mark_hung(const sample_vector *samples, struct map *unmarked, uint64_t start)
{
    bool was_known = false;
    vector_for_each (sample, samples) {
        struct standing *standing = map_get_pointer(unmarked, sample->thread);
        was_known |= standing->hang_end == UINT64_MAX;
        if (standing->hang_end != UINT64_MAX)
            standing->hang_start = MAX(start, standing->wait_time);
        standing->hang_end = UINT64_MAX;
        map_remove(unmarked, sample->thread);
    }
    return was_known;
}

void standings_find_deadlocks(const standing_vector *threads, const struct profile *profile,
                              const struct stall_options *options)
{
    sample_vector waits = {0};
    CLEANUP(map_deinit) struct map unmarked = {0};
    vector_for_each (standing, threads) {
        if (!(*standing)->wait.lock)
            continue;
        vector_push(&waits, (*standing)->wait);
        map_put_pointer(&unmarked, (*standing)->wait.thread, *standing);
    }
    deadlock_vector deadlocks = deadlocks_find(profile, &waits);
    vector_for_each (deadlock, &deadlocks) {
        uint64_t start;
        if (common_time(deadlock, &unmarked, &start) < standstill_time(profile, options))
            continue;
        bool was_known = mark_hung(&deadlock->cycle, &unmarked, start);
        was_known |= mark_hung(&deadlock->behind, &unmarked, start);
        if (!was_known && options->listener->deadlock)
            options->listener->deadlock(options->listener, start, deadlock);
    }
    map_for_each (entry, &unmarked)
        end_hang(map_pointer(entry));
    deadlocks_deinit(&deadlocks);
    vector_deinit(&waits);
}

/* A pool that is exhausted adds workers now and then, so it is enough that some have been blocked long. */
static void examine_pool(const standing_vector *workers, const struct profile *profile,
                         const struct stall_options *options)
{
    sample_vector samples = {0};
    uint64_t start = UINT64_MAX;
    size_t steady = 0;
    bool was_known = false;
    vector_for_each (entry, workers) {
        struct standing *worker = *entry;
        bool is_steady =
            worker->place && worker->latest.time >= worker->place_time + standstill_time(profile, options);
        worker->is_in_exhausted_pool &= is_steady;
        was_known |= worker->is_in_exhausted_pool;
        steady += is_steady;
        start = is_steady ? MIN(start, worker->place_time) : start;
        vector_push(&samples, worker->latest);
    }
    thread_group_vector groups = {0};
    if (2 * steady > workers->count)
        groups = thread_groups_of_exhausted_pool(profile, &samples);
    if (groups.count && !was_known)
        options->listener->exhausted_pool(options->listener, start, &groups);
    for (size_t i = 0; i < workers->count && groups.count; i++)
        workers->items[i]->is_in_exhausted_pool = true;
    thread_groups_deinit(&groups);
    vector_deinit(&samples);
}

void standings_find_exhausted_pools(const standing_vector *threads, struct stall_stacks *stacks,
                                    const struct stall_options *options)
{
    const struct profile *profile = stacks->profile;
    CLEANUP(map_deinit) struct map indexes = {0};
    VECTOR(standing_vector) pools = {0};
    vector_reserve(&pools, 1);
    vector_for_each (standing, threads) {
        const struct profile_thread *thread = &profile->threads.items[(*standing)->latest.thread];
        if (!((thread->roles | stall_stacks_facts(stacks, (*standing)->latest.stack).roles) &
              ROLE_POOL_WORKER))
            continue;
        uint64_t *index = map_slot(&indexes, (uint32_t)thread->pid);
        if (!*index) {
            vector_push(&pools, {0});
            *index = pools.count;
        }
        vector_push(&pools.items[*index - 1], *standing);
    }
    vector_for_each (pool, &pools) {
        examine_pool(pool, profile, options);
        vector_deinit(pool);
    }
    vector_deinit(&pools);
}
