/*
 * Empties a profile's table of stacks, which would otherwise grow for as long as sampling lasts. Whoever
 * holds ids trades those that it still needs for new ones, and forgets all that it has cached by id.
 */
#pragma once

#include "profile/profile.h"

struct stack_compaction {
    struct profile *profile;
    struct stack_node *old_stacks;
    uint32_t *new_ids;
    VECTOR(uint32_t) chain;
};

void stack_compaction_init(struct stack_compaction *compaction, struct profile *profile);
void stack_compaction_deinit(struct stack_compaction *compaction);
/* Returns the new id. */
uint32_t stack_compaction_keep(struct stack_compaction *compaction, uint32_t old_id);
