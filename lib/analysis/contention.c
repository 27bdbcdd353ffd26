#include "analysis/contention.h"

#include "analysis/thread_groups.h"
#include "analysis/wait_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/wait_kind.h"

enum { MAX_ENTRIES = 1 << 17, DESCRIBED_LOCKS = 3, LOCK_SHIFT = 32 };
/* A lock is worth a line where threads wait for it this part of the run. */
enum { LEAST_DESCRIBED_PART = 100 };

/*
 * Threads are read one after another, so a holder's stack is from just before or after its waiter's sample.
 * One in which it waited for that very lock is from outside its hold, and the next one is tried.
 */
struct contention_thread {
    uint32_t stack, lock; /* Of its last sample. */
    uint32_t owed_lock;
    uint64_t owed_weight; /* Waiters' time that its next sample is to be given. */
};

static uint32_t group_of(struct contention *contention, uint32_t lock)
{
    const uint64_t *known = map_find(&contention->groups, lock);
    if (known)
        return (uint32_t)*known;
    const struct profile_lock *row = &contention->profile->locks.items[lock];
    uint32_t group = wait_kind_is_lock(profile_string(contention->profile, row->kind)) ? lock : 0;
    if (group && row->object) {
        uint64_t *first = map_slot(&contention->by_name, (uint64_t)row->kind << 32 | row->object);
        group = (uint32_t)(*first = *first ?: lock);
    }
    *map_slot(&contention->groups, lock) = group;
    return group;
}

/* Past the limit, a new stack's time still counts for its lock. */
static void add_weight(struct map *weights, uint32_t group, uint32_t stack, uint64_t weight)
{
    uint64_t key = (uint64_t)group << LOCK_SHIFT;
    bool has_room = weights->count < MAX_ENTRIES || map_find(weights, key | stack);
    *map_slot(weights, has_room ? key | stack : key) += weight;
}

static struct contention_thread *thread_with_id(struct contention *contention, int32_t id)
{
    struct contention_thread *thread = map_get_pointer(&contention->threads, (uint32_t)id);
    if (!thread)
        map_put_pointer(&contention->threads, (uint32_t)id, thread = xcalloc(1, sizeof *thread));
    return thread;
}

static void blame_holder(struct contention *contention, const struct sample *sample, uint32_t group)
{
    struct contention_thread *holder = thread_with_id(contention, sample->owner);
    if (holder->stack && holder->lock != sample->lock) {
        add_weight(&contention->holders, group, holder->stack, sample->weight);
        return;
    }
    holder->owed_weight = sample->weight + (holder->owed_lock == sample->lock ? holder->owed_weight : 0);
    holder->owed_lock = sample->lock;
}

static struct error *add_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct contention *contention = CONTAINER_OF(sink, struct contention, sink);
    if (!contention->profile->settings.wall)
        return NULL;
    struct contention_thread *thread =
        thread_with_id(contention, contention->profile->threads.items[sample->thread].id);
    if (thread->owed_weight && thread->owed_lock != sample->lock)
        add_weight(&contention->holders, group_of(contention, thread->owed_lock), sample->stack,
                   thread->owed_weight);
    *thread = (struct contention_thread){.stack = sample->stack, .lock = sample->lock};
    uint32_t group = sample->lock ? group_of(contention, sample->lock) : 0;
    if (group)
        add_weight(&contention->waiters, group, sample->stack, sample->weight);
    if (group && sample->owner > 0)
        blame_holder(contention, sample, group);
    return NULL;
}

void contention_init(struct contention *contention, const struct profile *profile)
{
    *contention = (struct contention){.sink = {.sample = add_sample}, .profile = profile};
}

void contention_deinit(struct contention *contention)
{
    map_for_each (entry, &contention->threads)
        free(map_pointer(entry));
    struct map *maps[] = {&contention->threads, &contention->groups, &contention->by_name,
                          &contention->holders, &contention->waiters};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_deinit(maps[i]);
}

/* A stack that was seen once is let go, or a long run would keep them all. */
static void keep_weights(struct map *weights, struct stack_compaction *compaction)
{
    struct map kept = {0};
    map_for_each (entry, weights)
        add_weight(&kept, (uint32_t)(entry->key >> LOCK_SHIFT),
                   entry->value > 1 ? stack_compaction_keep(compaction, (uint32_t)entry->key) : 0,
                   entry->value);
    map_deinit(weights);
    *weights = kept;
}

void contention_keep_stacks(struct contention *contention, struct stack_compaction *compaction)
{
    map_for_each (entry, &contention->threads)
        free(map_pointer(entry));
    map_deinit(&contention->threads);
    keep_weights(&contention->holders, compaction);
    keep_weights(&contention->waiters, compaction);
}

static int compare_stacks(const void *left_pointer, const void *right_pointer)
{
    const struct contention_stack *left = left_pointer, *right = right_pointer;
    return COMPARE(right->weight, left->weight) ?: COMPARE(left->stack, right->stack);
}

static size_t rank_stacks(const struct profile *profile, const struct map *weights, uint32_t lock,
                          struct contention_stack heaviest[CONTENTION_MAX_STACKS])
{
    VECTOR(struct contention_stack) stacks = {0};
    CLEANUP(map_deinit) struct map places = {0};
    vector_reserve(&stacks, 1);
    map_for_each (entry, weights) {
        uint32_t stack = (uint32_t)entry->key;
        if (entry->key >> LOCK_SHIFT != lock || !stack)
            continue;
        uint64_t *place = map_slot(&places, stack_hash_of_names(profile, stack));
        if (!*place) {
            vector_push(&stacks, {.stack = stack});
            *place = stacks.count;
        }
        stacks.items[*place - 1].stack = MIN(stacks.items[*place - 1].stack, stack);
        stacks.items[*place - 1].weight += entry->value;
    }
    vector_sort(&stacks, compare_stacks);
    size_t count = MIN(stacks.count, (size_t)CONTENTION_MAX_STACKS);
    memcpy(heaviest, stacks.items, count * sizeof *heaviest);
    vector_deinit(&stacks);
    return count;
}

static int compare_locks(const void *left_pointer, const void *right_pointer)
{
    const struct contended_lock *left = left_pointer, *right = right_pointer;
    return COMPARE(right->weight, left->weight) ?: COMPARE(left->lock, right->lock);
}

contended_lock_vector contention_rank(const struct contention *contention, size_t limit)
{
    CLEANUP(map_deinit) struct map totals = {0};
    map_for_each (entry, &contention->waiters)
        *map_slot(&totals, entry->key >> LOCK_SHIFT) += entry->value;
    contended_lock_vector locks = {0};
    map_for_each (entry, &totals)
        vector_push(&locks, {.lock = (uint32_t)entry->key, .weight = entry->value});
    vector_sort(&locks, compare_locks);
    locks.count = MIN(locks.count, limit);
    vector_for_each (lock, &locks) {
        lock->holder_count =
            rank_stacks(contention->profile, &contention->holders, lock->lock, lock->holders);
        lock->waiter_count =
            rank_stacks(contention->profile, &contention->waiters, lock->lock, lock->waiters);
    }
    return locks;
}

void contention_describe(const struct contention *contention, struct text *lines)
{
    const struct profile *profile = contention->profile;
    contended_lock_vector locks = contention_rank(contention, DESCRIBED_LOCKS);
    vector_for_each (lock, &locks) {
        double time = (double)lock->weight * (double)profile->settings.period;
        if (lock->weight < 2 || time * LEAST_DESCRIBED_PART < (double)profile->settings.duration)
            break;
        text_printf(lines, "%.2f s waiting for ", time / SECOND);
        describe_lock(profile, lock->lock, lines);
        if (lock->holder_count) {
            text_append(lines, ", held in ");
            describe_stack(profile, lock->holders[0].stack, lines);
        }
        text_append_char(lines, '\n');
    }
    vector_deinit(&locks);
}
