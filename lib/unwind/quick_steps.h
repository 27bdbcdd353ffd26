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
    uint8_t bytes[STACK_WINDOW_SIZE];
};

static inline struct unwound_frame cursor_describe(const struct cursor *cursor, const struct arch *arch)
{
    const struct registers *registers = &cursor->registers;
    struct unwound_frame frame = cursor->info->frame;
    frame.sp = registers->value[arch->stack_pointer];
    frame.frame_pointer =
        registers->known >> arch->frame_pointer & 1 ? registers->value[arch->frame_pointer] : 0;
    return frame;
}

/*
 * Moves the cursor, whose frame is the walk's last, outwards as far as it can, and appends the frames. It
 * stops once it has entered another region, and then returns true.
 */
bool take_quick_steps(struct stepper *stepper, struct stack_window *window, struct cursor *cursor,
                      struct walk *walk);
