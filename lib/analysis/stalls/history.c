#include "analysis/stalls/history.h"

#include <string.h>

#include "base/util.h"

enum { SAMPLES_AFTER_COMPACTION = 1024, KEPT_READINGS = 1 << 15, MAX_COUNTERS = 1 << 16 };

#define keep_latest(vector, kept) \
    do { \
        if ((vector)->count >= 2 * (size_t)(kept)) { \
            memcpy((vector)->items, (vector)->items + (vector)->count - (kept), \
                   (kept) * sizeof *(vector)->items); \
            (vector)->count = (kept); \
        } \
    } while (0)

void stall_history_deinit(struct stall_history *history)
{
    vector_deinit(&history->samples);
    vector_deinit(&history->work);
    map_deinit(&history->counter_values);
}

void stall_history_add_sample(struct stall_history *history, const struct sample *sample)
{
    keep_latest(&history->samples, STALL_HISTORY_SAMPLES);
    vector_push(&history->samples, *sample);
    vector_last(&history->samples).time = history->latest = MAX(history->latest, sample->time);
}

void stall_history_add_reading(struct stall_history *history, const struct counter_reading *reading)
{
    bool is_jit = reading->roles & ROLE_JIT;
    if (!(reading->roles & (ROLE_JIT | ROLE_GC)))
        return;
    if (history->counter_values.count >= MAX_COUNTERS)
        map_deinit(&history->counter_values);
    uint64_t key = (uint64_t)(uint32_t)reading->pid << 32 | reading->name, value = (uint64_t)reading->value;
    const uint64_t *last = map_find(&history->counter_values, key);
    if (last && value > *last) {
        keep_latest(&history->work, KEPT_READINGS);
        uint64_t time = MAX(reading->time, history->work.count ? vector_last(&history->work).time : 0);
        uint64_t ticks = MIN(value - *last, (uint64_t)UINT32_MAX * 16);
        vector_push(&history->work, {.time = time,
                                     .duration = ticks * reading->unit,
                                     .pid = reading->pid,
                                     .cause = is_jit ? STALL_JIT : STALL_GC});
    }
    *map_slot(&history->counter_values, key) = value;
}

void stall_history_keep_stacks(struct stall_history *history, struct stack_compaction *compaction)
{
    keep_latest(&history->samples, SAMPLES_AFTER_COMPACTION);
    vector_for_each (sample, &history->samples)
        sample->stack = stack_compaction_keep(compaction, sample->stack);
}

uint64_t stall_history_work(const struct stall_history *history, int32_t pid, enum stall_cause cause,
                            uint64_t from, uint64_t to)
{
    uint64_t sum = 0;
    for (size_t i = vector_rank(&history->work, from); i < history->work.count; i++) {
        const struct runtime_work *work = &history->work.items[i];
        if (work->time > to)
            break;
        sum += work->pid == pid && work->cause == cause ? work->duration : 0;
    }
    return sum;
}

struct witness {
    struct stall_witness shown;
    uint64_t heaviest, running;
    uint32_t last_path;
    uint64_t change_time; /* When it was last seen to move. */
};

typedef VECTOR(struct witness) witness_vector;

static int compare_witnesses(const void *left_pointer, const void *right_pointer)
{
    const struct witness *left = left_pointer, *right = right_pointer;
    if (left->shown.is_holder != right->shown.is_holder)
        return COMPARE(right->shown.is_holder, left->shown.is_holder);
    if (left->running != right->running)
        return COMPARE(right->running, left->running);
    if (left->change_time != right->change_time)
        return COMPARE(right->change_time, left->change_time);
    return COMPARE(right->shown.thread, left->shown.thread);
}

static void gather(const struct stall_history *history, struct stall_stacks *stacks,
                   const struct stall *stall, witness_vector *witnesses)
{
    const struct profile_thread *threads = stacks->profile->threads.items;
    CLEANUP(map_deinit) struct map indexes = {0};
    CLEANUP(map_deinit) struct map weights = {0};
    /* The moments before the stall show who has just taken the lock. */
    uint64_t lead = MIN(stall->start, 4 * stacks->profile->settings.period);
    bool is_held = false;
    for (size_t i = vector_rank(&history->samples, stall->start - lead); i < history->samples.count; i++) {
        const struct sample *sample = &history->samples.items[i];
        if (sample->time > stall->start + stall->duration)
            break;
        if (sample->thread == stall->thread) {
            is_held = sample->lock == stall->lock && sample->owner == stall->owner;
            continue;
        }
        bool is_holder = stall->lock && threads[sample->thread].id == stall->owner;
        if (is_holder ? !is_held : threads[sample->thread].pid != threads[stall->thread].pid)
            continue;
        uint32_t path = stall_stacks_facts(stacks, sample->stack).path;
        uint64_t *index = map_slot(&indexes, sample->thread);
        vector_reserve(witnesses, witnesses->count + 1);
        if (!*index) {
            vector_push(witnesses,
                        {.shown = {.thread = sample->thread, .is_holder = is_holder}, .last_path = path});
            *index = witnesses->count;
        }
        struct witness *witness = &witnesses->items[*index - 1];
        witness->change_time = path == witness->last_path ? witness->change_time : sample->time;
        witness->last_path = path;
        uint64_t weight = *map_slot(&weights, (uint64_t)sample->thread << 32 | path) += sample->weight;
        if (weight >= witness->heaviest) {
            witness->heaviest = weight;
            witness->shown.stack = path;
            witness->shown.lock = sample->lock;
            witness->shown.owner = sample->owner;
            witness->shown.was_running = sample->state == THREAD_RUNNING;
        }
        witness->running += sample->state == THREAD_RUNNING ? sample->weight : 0;
    }
}

void stall_history_find_witnesses(const struct stall_history *history, struct stall_stacks *stacks,
                                  struct stall *stall)
{
    witness_vector witnesses = {0};
    gather(history, stacks, stall, &witnesses);
    vector_sort(&witnesses, compare_witnesses);
    stall->witness_count = MIN(witnesses.count, (size_t)STALL_MAX_WITNESSES);
    stall->unlisted_witness_count = witnesses.count - stall->witness_count;
    for (size_t i = 0; i < stall->witness_count; i++)
        stall->witnesses[i] = witnesses.items[i].shown;
    vector_deinit(&witnesses);
}
