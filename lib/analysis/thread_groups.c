#include "analysis/thread_groups.h"

#include "base/random.h"
#include "base/util.h"

enum { FEWEST_WORKERS = 2 };

uint64_t stack_hash_of_names(const struct profile *profile, uint32_t stack)
{
    uint64_t hash = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        hash = mix_bits(hash + 1) ^ profile->frames.items[profile->stacks.items[stack].frame].name;
    return hash;
}

uint16_t stack_roles(const struct profile *profile, uint32_t stack)
{
    uint16_t roles = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        roles |= profile->frames.items[profile->stacks.items[stack].frame].roles;
    return roles;
}

static int urgency_of(const struct sample *sample)
{
    return sample->state == THREAD_RUNNING           ? 3
           : sample->state == THREAD_UNINTERRUPTIBLE ? 2
                                                     : sample->owner != 0;
}

static int compare_groups(const void *left_pointer, const void *right_pointer)
{
    const sample_vector *left = left_pointer, *right = right_pointer;
    return COMPARE(urgency_of(right->items), urgency_of(left->items))
               ?: COMPARE(right->count, left->count) ?: COMPARE(left->items->thread, right->items->thread);
}

thread_group_vector thread_groups_find(const struct profile *profile, const sample_vector *samples)
{
    thread_group_vector groups = {0};
    CLEANUP(map_deinit) struct map indexes = {0};
    vector_reserve(&groups, 1);
    vector_for_each (sample, samples) {
        uint64_t *index =
            map_slot(&indexes, mix_bits(stack_hash_of_names(profile, sample->stack)) ^ sample->state);
        if (!*index) {
            vector_push(&groups, {0});
            *index = groups.count;
        }
        vector_push(&groups.items[*index - 1], *sample);
    }
    vector_sort(&groups, compare_groups);
    return groups;
}

void thread_groups_deinit(thread_group_vector *groups)
{
    vector_for_each (group, groups)
        vector_deinit(group);
    vector_deinit(groups);
}

thread_group_vector thread_groups_of_exhausted_pool(const struct profile *profile,
                                                    const sample_vector *samples)
{
    sample_vector workers = {0};
    bool has_free_worker = false;
    for (size_t i = 0; i < samples->count && !has_free_worker; i++) {
        const struct sample *sample = &samples->items[i];
        uint16_t roles = stack_roles(profile, sample->stack);
        if (!((roles | profile->threads.items[sample->thread].roles) & ROLE_POOL_WORKER))
            continue;
        has_free_worker =
            sample->state == THREAD_RUNNING || sample->state == THREAD_STOPPED ||
            (roles & (ROLE_POOL_WORKER | ROLE_IDLE | ROLE_GC | ROLE_SUSPENDED)) != ROLE_POOL_WORKER;
        vector_push(&workers, *sample);
    }
    thread_group_vector groups = {0};
    if (!has_free_worker && workers.count >= FEWEST_WORKERS)
        groups = thread_groups_find(profile, &workers);
    vector_deinit(&workers);
    return groups;
}
