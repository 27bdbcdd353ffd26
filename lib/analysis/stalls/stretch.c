#include "analysis/stalls/stretch.h"

#include <string.h>

#include "base/util.h"

enum { MAX_PATHS = 4096, CAUSE_SHIFT = 32, OPAQUE_SHIFT = 40 };

void stretch_deinit(struct stretch *stretch)
{
    map_deinit(&stretch->path_weights);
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

/* Where the counters show more of a cause than the frames do, it is what the opaque samples were. */
static uint64_t reassign(uint64_t *weight, uint64_t *opaque, enum stall_cause cause, uint64_t counted)
{
    uint64_t before = weight[cause];
    for (int from = 0; from < STALL_CAUSE_COUNT && weight[cause] < counted; from++) {
        /* A thread waits for another's collection, but does its own compiling. */
        uint64_t moved =
            cause == STALL_GC || from == STALL_CPU ? MIN(opaque[from], counted - weight[cause]) : 0;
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
        if ((uint8_t)(entry->key >> CAUSE_SHIFT) != cause && !(takes_opaque && entry->key >> OPAQUE_SHIFT))
            continue;
        for (uint32_t path = (uint32_t)entry->key; !map_find(&own_weights, path);
             path = parent_path(stacks, path))
            map_slot(&own_weights, path);
        *map_slot(&own_weights, (uint32_t)entry->key) += entry->value;
    }
    branch_vector tree = {0};
    map_for_each (entry, &own_weights)
        vector_push(&tree, {entry->key, entry->value, entry->value});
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
static void find_stack(const struct stretch *stretch, struct stall_stacks *stacks, bool takes_opaque,
                       struct stall *stall)
{
    branch_vector tree = grow_tree(stretch, stacks, stall->cause, takes_opaque);
    for (const struct branch *branch = tree.items; branch; branch = branch->heaviest_child) {
        stall->stack = (uint32_t)branch->path;
        if (branch->weight > tree.items->weight / 2)
            stall->focus = stall->stack;
        if (branch->heaviest_child && branch->own_weight > branch->heaviest_child->weight)
            break;
    }
    vector_deinit(&tree);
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
    stall->cause = STALL_CPU;
    for (enum stall_cause cause = STALL_CPU; cause < STALL_CAUSE_COUNT; cause++)
        stall->cause = weight[cause] > weight[stall->cause] ? cause : stall->cause;
    find_stack(stretch, stacks, gained[stall->cause] > stretch->weight[stall->cause], stall);
    if (stall->cause == STALL_LOCK || stall->cause == STALL_GC)
        stall_history_find_witnesses(history, stacks, stall);
}
