/*
 * Nearly every step of a warm walk applies a cached rule, and finds the caller that the last one from there
 * did. Those are taken here, in place and straight from the stack's bytes. Anything else is left to `step`,
 * which would give the same frames.
 */
#pragma once

#include "unwind/step.h"

enum { STACK_WINDOW_SIZE = 4096 };

/* The part of the stack that was read last. Set `size` to 0 before each walk. */
struct stack_window {
    uint64_t address;
    size_t size;
    const uint8_t *bytes; /* Borrowed, or else in `copy`. */
    uint8_t copy[STACK_WINDOW_SIZE];
};

/*
 * Moves the cursor, whose frame is the walk's last, outwards and appends the frames. It pauses on entering
 * another region, and now and then besides. Returns false once the next step is not a quick one.
 */
bool take_quick_steps(struct stepper *stepper, struct stack_window *window, struct cursor *cursor,
                      struct walk *walk);
