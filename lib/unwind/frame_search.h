/*
 * A blocked thread shows no frame pointer, and a frame of variable size cannot be left without one. Every
 * place on the stack is then tried as its frame record. The frame's buffer is full of the records of calls
 * that have returned, so a place counts only if each call from there to the root leads to the frame below it.
 */
#pragma once

#include "unwind/step.h"

/* Finds the caller only where a single answer is possible. */
bool frame_search(struct stepper *stepper, const struct cursor *frame, struct cursor *caller);
