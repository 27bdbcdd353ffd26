/* A thread's latest walk. Some locks record no owner, which then shows only in the other threads' stacks. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct seen_frame {
    uint64_t pc, sp;
    bool is_managed;
};

struct seen_stack {
    VECTOR(struct seen_frame) frames; /* Leaf first; of a very deep stack, only the innermost. */
};
