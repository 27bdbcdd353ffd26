/*
 * The function of an interpreted or a baseline frame.
 *
 * Such a frame holds a closure and a BytecodeArray. Closures are often young, and by the time of the walk the
 * collector may have moved one and put another in its place. So a closure counts only if it leads to the
 * frame's own bytecode, which is old and seldom moves. Failing that, the frame's feedback vector may lead
 * there, or an earlier frame may have; the last resort is a search.
 */
#pragma once

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

struct v8_bytecode {
    const struct v8_function *function;
    v8_positions positions;
    uint64_t closure, shared, table; /* As last seen. */
    uint64_t confirmed_at;
};

/* Start with {0}. */
struct v8_bytecodes {
    struct map by_address;
};

struct v8_bytecode_query {
    uint64_t bytecode, closure; /* The closure may be 0. */
    uint64_t feedback;          /* The frame's FeedbackVector, or anything else. */
    uint64_t time;              /* Of the sample. */
    bool has_ended;             /* Nothing can be read any more. */
};

void v8_bytecodes_deinit(struct v8_bytecodes *bytecodes);
/* NULL where it cannot be told for sure. */
const struct v8_bytecode *v8_bytecodes_find(struct v8_bytecodes *bytecodes, struct v8_functions *functions,
                                            const struct v8_heap *heap,
                                            const struct v8_bytecode_query *query);
