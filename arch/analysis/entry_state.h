/* Questions about a frame's state that is in terms of the registers at the function's entry. */
#pragma once

#include "arch/analysis/frame_state.h"

struct frame_state entry_state_create(const struct arch *arch);
/* How far sp is below the CFA. False where that varies. */
bool entry_state_find_depth(const struct arch *arch, const struct frame_state *state, int64_t *depth);
/* Whether the return address and the caller's registers can still be had. */
bool entry_state_may_leave(const struct arch *arch, const struct frame_state *state);
/* A register that could be the frame pointer, whatever in the frame it points at; or -1. */
int entry_state_find_anchor(const struct instruction_set *set, const struct frame_state *state);
bool entry_state_make_rule(const struct instruction_set *set, const struct frame_state *state,
                           bool needs_stack_pointer, struct frame_rule *rule);
