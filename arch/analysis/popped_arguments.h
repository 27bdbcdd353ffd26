/*
 * On 32-bit x86 a function that returns a structure takes the pointer to it off the stack, and a stdcall one
 * all its arguments. Nothing at the call shows that, so the callee is read.
 */
#pragma once

#include "arch/analysis/code_reader.h"
#include "arch/analysis/frame_state.h"

/* Moves sp as the callee's return will. One that cannot be found, or a NULL call, is taken to pop nothing. */
void pop_arguments(struct code_reader *reader, const struct instruction *call, struct frame_state *state);
