#include "profile/stack_compaction.h"

#include "base/alloc.h"

void stack_compaction_init(struct stack_compaction *compaction, struct profile *profile)
{
    *compaction = (struct stack_compaction){profile, profile->stacks.items,
                                            xcalloc(profile->stacks.count, sizeof(uint32_t))};
    profile->stacks.items = NULL;
    vector_deinit(&profile->stacks);
    vector_push(&profile->stacks, {0});
    map_deinit(&profile->stack_index);
}

void stack_compaction_deinit(struct stack_compaction *compaction)
{
    free(compaction->old_stacks);
    free(compaction->new_ids);
    vector_deinit(&compaction->chain);
}

uint32_t stack_compaction_keep(struct stack_compaction *compaction, uint32_t old_id)
{
    for (uint32_t id = old_id; id && !compaction->new_ids[id]; id = compaction->old_stacks[id].parent)
        vector_push(&compaction->chain, id);
    while (compaction->chain.count) {
        uint32_t id = compaction->chain.items[--compaction->chain.count];
        const struct stack_node *node = &compaction->old_stacks[id];
        compaction->new_ids[id] =
            profile_add_stack(compaction->profile, compaction->new_ids[node->parent], node->frame);
    }
    return compaction->new_ids[old_id];
}
