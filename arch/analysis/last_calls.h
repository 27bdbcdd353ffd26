#pragma once

#include "arch/arch.h"

/*
 * Whether a function is about to finish with the call of an empty one, or has nothing left to call. libgcc
 * calls an empty hook for debuggers just before it jumps to an exception's handler.
 */
bool is_at_last_empty_call(const struct instruction_set *set, struct memory *code, uint64_t pc, bool in_call);
