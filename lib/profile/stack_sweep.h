/*
 * Empties a profile's table of stacks, which would otherwise grow for as long as sampling lasts. Whoever
 * holds ids trades those that it still needs for new ones, and forgets all that it has cached by id.
 */
#pragma once

#include "profile/profile.h"

struct stack_sweep {
    struct profile *profile;
    struct stack_node *old_stacks;
    uint32_t *new_ids;
    VECTOR(uint32_t) chain;
};

void stack_sweep_init(struct stack_sweep *sweep, struct profile *profile);
void stack_sweep_deinit(struct stack_sweep *sweep);
/* Returns the new id. */
uint32_t stack_sweep_keep(struct stack_sweep *sweep, uint32_t old_id);
