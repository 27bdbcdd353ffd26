#include "analysis/deadlock.h"

#include "base/alloc.h"
#include "base/util.h"

#define NO_NODE SIZE_MAX

/* Each thread waits for at most one other, so a search is a walk along one path. */
struct node {
    size_t next;
    size_t walk;     /* The number of the walk that first came here; or 0. */
    size_t deadlock; /* Its index + 1; or 0. */
    bool is_in_cycle;
};

struct search {
    const struct profile *profile;
    const struct sample *samples;
    struct node *nodes;
    struct map abandoned; /* From a lock to its deadlock's index + 1. */
    deadlock_vector found;
};

static uint64_t key_of(int32_t pid, int32_t id)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)id;
}

static void link_nodes(struct search *search, size_t count)
{
    const struct profile_thread *threads = search->profile->threads.items;
    CLEANUP(map_deinit) struct map indexes = {0};
    for (size_t i = 0; i < count; i++)
        *map_slot(&indexes,
                  key_of(threads[search->samples[i].thread].pid, threads[search->samples[i].thread].id)) = i;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &search->samples[i];
        const uint64_t *owner = sample->lock && sample->owner > 0
                                    ? map_find(&indexes, key_of(threads[sample->thread].pid, sample->owner))
                                    : NULL;
        search->nodes[i].next = owner ? (size_t)*owner : NO_NODE;
    }
}

/* A lock has one owner at a time. One that comes twice in a cycle was read as it changed hands. */
static bool is_consistent(const struct search *search, size_t start)
{
    CLEANUP(map_deinit) struct map locks = {0};
    size_t at = start;
    do {
        uint32_t lock = search->samples[at].lock;
        if (search->profile->locks.items[lock].address && (*map_slot(&locks, lock))++)
            return false;
    } while ((at = search->nodes[at].next) != start);
    return true;
}

static size_t add_deadlock(struct search *search, size_t start)
{
    struct deadlock deadlock = {0};
    for (size_t at = start; at != NO_NODE && !search->nodes[at].is_in_cycle; at = search->nodes[at].next) {
        search->nodes[at].is_in_cycle = true;
        vector_push(&deadlock.cycle, search->samples[at]);
    }
    vector_push(&search->found, deadlock);
    return search->found.count;
}

static size_t follow(struct search *search, size_t start)
{
    size_t at = start, last = start;
    for (; at != NO_NODE && !search->nodes[at].walk; at = search->nodes[at].next)
        search->nodes[last = at].walk = start + 1;
    if (at != NO_NODE && search->nodes[at].walk != start + 1)
        return search->nodes[at].deadlock;
    if (at != NO_NODE)
        return is_consistent(search, at) ? add_deadlock(search, at) : 0;
    if (!search->samples[last].lock || search->samples[last].owner != SAMPLE_OWNER_EXITED)
        return 0;
    uint64_t *known = map_slot(&search->abandoned, search->samples[last].lock);
    return (size_t)(*known = *known ?: add_deadlock(search, last));
}

deadlock_vector deadlocks_find(const struct profile *profile, const sample_vector *samples)
{
    AUTO_FREE struct node *nodes = xcalloc(samples->count + 1, sizeof *nodes);
    struct search search = {.profile = profile, .samples = samples->items, .nodes = nodes};
    vector_reserve(&search.found, 1);
    link_nodes(&search, samples->count);
    for (size_t start = 0; start < samples->count; start++) {
        size_t deadlock = follow(&search, start);
        for (size_t at = start; deadlock && at != NO_NODE && !nodes[at].deadlock; at = nodes[at].next)
            nodes[at].deadlock = deadlock;
        if (deadlock && !nodes[start].is_in_cycle)
            vector_push(&search.found.items[deadlock - 1].behind, samples->items[start]);
    }
    map_deinit(&search.abandoned);
    return search.found;
}

void deadlocks_deinit(deadlock_vector *deadlocks)
{
    vector_for_each (deadlock, deadlocks) {
        vector_deinit(&deadlock->cycle);
        vector_deinit(&deadlock->behind);
    }
    vector_deinit(deadlocks);
}
