/* What a box in a flame graph is coloured by. The page's script knows these numbers. */
#pragma once

#include "profile/views/call_tree.h"

enum shade { SHADE_NATIVE, SHADE_MANAGED, SHADE_INLINED, SHADE_WAITING, SHADE_OTHER, SHADE_COUNT };

static inline enum shade shade_of(const struct call_tree *tree, uint32_t node)
{
    const struct frame *frame = call_tree_frame(tree, node);
    if (!frame || frame->kind == FRAME_MARKER)
        return SHADE_OTHER;
    if (frame->kind == FRAME_WAIT)
        return SHADE_WAITING;
    return frame->inlined ? SHADE_INLINED : frame->kind == FRAME_MANAGED ? SHADE_MANAGED : SHADE_NATIVE;
}
