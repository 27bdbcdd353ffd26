#include "profile/stack_sweep.h"

#include "base/alloc.h"

void stack_sweep_init(struct stack_sweep *sweep, struct profile *profile)
{
    *sweep = (struct stack_sweep){profile, profile->stacks.items,
                                  xcalloc(profile->stacks.count, sizeof(uint32_t))};
    profile->stacks.items = NULL;
    vector_deinit(&profile->stacks);
    vector_push(&profile->stacks, {0});
    map_deinit(&profile->stack_index);
}

void stack_sweep_deinit(struct stack_sweep *sweep)
{
    free(sweep->old_stacks);
    free(sweep->new_ids);
    vector_deinit(&sweep->chain);
}

uint32_t stack_sweep_keep(struct stack_sweep *sweep, uint32_t old_id)
{
    for (uint32_t id = old_id; id && !sweep->new_ids[id]; id = sweep->old_stacks[id].parent)
        vector_push(&sweep->chain, id);
    while (sweep->chain.count) {
        uint32_t id = sweep->chain.items[--sweep->chain.count];
        const struct stack_node *node = &sweep->old_stacks[id];
        sweep->new_ids[id] = profile_add_stack(sweep->profile, sweep->new_ids[node->parent], node->frame);
    }
    return sweep->new_ids[old_id];
}
