/* Questions that are answered by reading a function's code from one end to the other. */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"

/* See arch.find_function. For code that has no data among it. */
bool sweep_find_function(const struct instruction_set *set, struct memory *code, uint64_t pc, uint64_t *start,
                         uint64_t *end);

struct function_summary {
    VECTOR(uint64_t) exits; /* Where it jumps to, or runs on to, outside itself. */
    bool may_exit_anywhere; /* It jumps through a pointer, or is too large to read. */
    bool sets_frame_pointer;
    bool has_frame; /* It calls, or moves sp. */
};

void sweep_summarise(const struct instruction_set *set, struct memory *code, uint64_t start, uint64_t end,
                     struct function_summary *summary);
