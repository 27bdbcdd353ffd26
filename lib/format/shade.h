/* What a frame is coloured by. The page's script knows these numbers. */
#pragma once

#include "profile/profile.h"

enum shade {
    SHADE_NATIVE,
    SHADE_MANAGED,
    SHADE_INLINED,
    SHADE_WAITING,
    SHADE_OTHER,
    SHADE_KERNEL,
    SHADE_SUBJECT,
    SHADE_COUNT
};

/* NULL stands for a thread or a process. */
static inline enum shade shade_of(const struct frame *frame)
{
    static const enum shade by_kind[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = SHADE_NATIVE, [FRAME_MANAGED] = SHADE_MANAGED, [FRAME_WAIT] = SHADE_WAITING,
        [FRAME_MARKER] = SHADE_OTHER,  [FRAME_KERNEL] = SHADE_KERNEL,   [FRAME_SUBJECT] = SHADE_SUBJECT};
    return !frame ? SHADE_OTHER : frame->inlined ? SHADE_INLINED : by_kind[frame->kind];
}

static inline const char *shade_name(enum shade shade)
{
    static const char *const names[SHADE_COUNT] = {
        [SHADE_NATIVE] = "native",   [SHADE_MANAGED] = "managed", [SHADE_INLINED] = "inlined",
        [SHADE_WAITING] = "waiting", [SHADE_OTHER] = "other",     [SHADE_KERNEL] = "kernel",
        [SHADE_SUBJECT] = "subject"};
    return names[shade];
}
