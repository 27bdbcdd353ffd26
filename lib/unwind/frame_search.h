/*
 * A blocked thread shows no frame pointer, and a frame of variable size cannot be left without one.
 * Its frame record is then searched for on the stack.
 */
#pragma once

#include "unwind/step.h"

/* Finds the caller only where its call leads to this function and its own walk reaches the root. */
bool frame_search(struct stepper *stepper, const struct cursor *frame, struct cursor *caller);
