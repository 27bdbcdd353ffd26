#include "analysis/stalls/stretch.h"

#include <string.h>

#include "base/util.h"

enum { MAX_PATHS = 4096, CAUSE_SHIFT = 32, OPAQUE_SHIFT = 40, LOCK_SHIFT = 32 };
/* A cause, or a lock, is worth a mention where it has this part of a stall. */
enum { LEAST_PART = 10 };

void stretch_deinit(struct stretch *stretch)
{
    map_deinit(&stretch->path_weights);
    map_deinit(&stretch->lock_weights);
    *stretch = (struct stretch){0};
}

/* Halves all weights, which makes room and keeps the heavy ones ahead. */
static void thin_out(struct map *weights)
{
    struct map kept = {0};
    map_for_each (entry, weights)
        if (entry->value > 1 && kept.count < MAX_PATHS * 3 / 4)
            *map_slot(&kept, entry->key) = entry->value / 2;
    map_deinit(weights);
    *weights = kept;
}

void stretch_add(struct stretch *stretch, struct stall_stacks *stacks, const struct sample *sample)
{
    struct sample_cause found = stall_stacks_cause(stacks, sample);
    stretch->weight[found.cause] += sample->weight;
    stretch->opaque_weight[found.cause] += found.is_opaque ? sample->weight : 0;
    if (stretch->path_weights.count >= MAX_PATHS)
        thin_out(&stretch->path_weights);
    uint64_t key = stall_stacks_facts(stacks, sample->stack).path | (uint64_t)found.cause << CAUSE_SHIFT |
                   (uint64_t)found.is_opaque << OPAQUE_SHIFT;
    *map_slot(&stretch->path_weights, key) += sample->weight;
    stretch->total_weight += sample->weight;
    if (!sample->lock || found.cause == STALL_SLEEP || found.cause == STALL_GC)
        return;
    if (stretch->lock_weights.count >= MAX_PATHS)
        thin_out(&stretch->lock_weights);
    *map_slot(&stretch->lock_weights, (uint64_t)sample->lock << LOCK_SHIFT | (uint32_t)sample->owner) +=
        sample->weight;
}

void stretch_keep_stacks(struct stretch *stretch, struct stall_stacks *stacks,
                         struct stack_compaction *compaction)
{
    struct map kept = {0};
    map_for_each (entry, &stretch->path_weights) {
        uint32_t path =
            stall_stacks_facts(stacks, stack_compaction_keep(compaction, (uint32_t)entry->key)).path;
        *map_slot(&kept, entry->key >> CAUSE_SHIFT << CAUSE_SHIFT | path) = entry->value;
    }
    map_deinit(&stretch->path_weights);
    stretch->path_weights = kept;
}

/* A thread waits for another's collection, but does its own compiling. */
static bool could_be(enum stall_cause seen, enum stall_cause cause)
{
    return cause == STALL_GC || seen == STALL_CPU || seen == STALL_STARVED;
}

/* Where the counters show more of a cause than the frames do, it is what the opaque samples were. */
static uint64_t reassign(uint64_t *weight, uint64_t *opaque, enum stall_cause cause, uint64_t counted)
{
    uint64_t before = weight[cause];
    for (int from = 0; from < STALL_CAUSE_COUNT && weight[cause] < counted; from++) {
        uint64_t moved = could_be(from, cause) ? MIN(opaque[from], counted - weight[cause]) : 0;
        opaque[from] -= moved;
        weight[from] -= moved;
        weight[cause] += moved;
    }
    return weight[cause] - before;
}

struct branch {
    uint64_t path; /* First, as the key to sort by. */
    uint64_t own_weight, weight;
    const struct branch *heaviest_child;
};

typedef VECTOR(struct branch) branch_vector;

static uint32_t parent_path(struct stall_stacks *stacks, uint64_t path)
{
    return stall_stacks_facts(stacks, stacks->profile->stacks.items[path].parent).path;
}

/* The call tree of the samples that have the cause. The root is first, and parents come before children. */
static branch_vector grow_tree(const struct stretch *stretch, struct stall_stacks *stacks,
                               enum stall_cause cause, bool takes_opaque)
{
    CLEANUP(map_deinit) struct map own_weights = {0};
    map_slot(&own_weights, 0);
    map_for_each (entry, &stretch->path_weights) {
        enum stall_cause seen = (uint8_t)(entry->key >> CAUSE_SHIFT);
        bool is_taken = takes_opaque && entry->key >> OPAQUE_SHIFT &&
                        (could_be(seen, cause) || stall_stacks_are_version_1(stacks));
        if (seen != cause && !is_taken)
            continue;
        for (uint32_t path = (uint32_t)entry->key; !map_find(&own_weights, path);
             path = parent_path(stacks, path))
            map_slot(&own_weights, path);
        *map_slot(&own_weights, (uint32_t)entry->key) += entry->value;
    }
    branch_vector tree = {0};
    map_for_each (entry, &own_weights)
        vector_push(&tree, {.path = entry->key, .own_weight = entry->value, .weight = entry->value});
    vector_sort(&tree, compare_leading_key);
    for (size_t i = tree.count; i-- > 1;) {
        const struct branch *child = &tree.items[i];
        struct branch *parent = &tree.items[vector_rank(&tree, parent_path(stacks, child->path)) - 1];
        parent->weight += child->weight;
        if (!parent->heaviest_child || child->weight >= parent->heaviest_child->weight)
            parent->heaviest_child = child;
    }
    return tree;
}

/* Work spread over many stacks has no heavy one, so this takes the heaviest branch at each call. */
static uint32_t find_stack(const struct stretch *stretch, struct stall_stacks *stacks, enum stall_cause cause,
                           bool takes_opaque, uint32_t *focus)
{
    uint32_t stack = 0;
    branch_vector tree = grow_tree(stretch, stacks, cause, takes_opaque);
    for (const struct branch *branch = tree.items; branch; branch = branch->heaviest_child) {
        stack = (uint32_t)branch->path;
        if (focus && branch->weight > tree.items->weight / 2)
            *focus = stack;
        if (branch->heaviest_child && branch->own_weight > branch->heaviest_child->weight)
            break;
    }
    vector_deinit(&tree);
    return stack;
}

/* An owner is unknown while a lock changes hands, so any that is known goes first. */
static void find_lock(const struct stretch *stretch, struct stall *stall)
{
    CLEANUP(map_deinit) struct map totals = {0};
    uint64_t most = stretch->total_weight / LEAST_PART;
    map_for_each (entry, &stretch->lock_weights) {
        uint64_t total = *map_slot(&totals, entry->key >> LOCK_SHIFT) += entry->value;
        stall->lock = total > most ? (uint32_t)(entry->key >> LOCK_SHIFT) : stall->lock;
        most = MAX(most, total);
    }
    most = 0;
    map_for_each (entry, &stretch->lock_weights) {
        if (entry->key >> LOCK_SHIFT != stall->lock || !(uint32_t)entry->key || entry->value <= most)
            continue;
        most = entry->value;
        stall->owner = (int32_t)entry->key;
    }
}

static enum stall_cause heaviest_cause(const uint64_t *weight)
{
    enum stall_cause heaviest = STALL_CPU;
    for (enum stall_cause cause = STALL_CPU; cause < STALL_CAUSE_COUNT; cause++)
        heaviest = weight[cause] > weight[heaviest] ? cause : heaviest;
    return heaviest;
}

void stretch_explain(const struct stretch *stretch, struct stall_stacks *stacks,
                     const struct stall_history *history, struct stall *stall)
{
    uint64_t weight[STALL_CAUSE_COUNT], opaque[STALL_CAUSE_COUNT], gained[STALL_CAUSE_COUNT] = {0};
    memcpy(weight, stretch->weight, sizeof weight);
    memcpy(opaque, stretch->opaque_weight, sizeof opaque);
    const struct profile *profile = stacks->profile;
    for (enum stall_cause cause = STALL_GC; cause <= STALL_JIT; cause++) {
        uint64_t work =
            stall_history_work(history, profile->threads.items[stall->thread].pid, cause, stall->start,
                               stall->start + stall->duration + STALL_COUNTER_DELAY);
        gained[cause] = reassign(weight, opaque, cause, work / MAX(profile->settings.period, 1));
    }
    for (stall->part_count = 0; stall->part_count < STALL_MAX_PARTS; stall->part_count++) {
        enum stall_cause cause = heaviest_cause(weight);
        bool is_first = !stall->part_count;
        if (!is_first && weight[cause] <= stretch->total_weight / LEAST_PART)
            break;
        stall->parts[stall->part_count] = (struct stall_part){
            .cause = cause,
            .stack = find_stack(stretch, stacks, cause, gained[cause] > stretch->weight[cause],
                                is_first ? &stall->focus : NULL),
            .duration = (uint64_t)((double)stall->duration * (double)weight[cause] /
                                   (double)MAX(stretch->total_weight, 1))};
        weight[cause] = 0;
    }
    stall->cause = stall->parts[0].cause;
    stall->stack = stall->parts[0].stack;
    find_lock(stretch, stall);
    if (stall->cause != STALL_LOCK && !stall->owner)
        stall->lock = 0;
    if (stall->cause == STALL_LOCK || stall->cause == STALL_GC || stall->owner > 0)
        stall_history_find_witnesses(history, stacks, stall);
}
