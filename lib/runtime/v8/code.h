/*
 * Machine code that V8 has generated. Each piece lies in an InstructionStream, whose header points at a Code
 * object that points back. So a piece is found by searching down from the pc for such a pair.
 */
#pragma once

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

enum v8_code_kind { V8_CODE_OTHER, V8_CODE_REGEXP, V8_CODE_BASELINE, V8_CODE_OPTIMIZED };

struct v8_inlining {
    const struct v8_function *function; /* Or NULL. */
    struct v8_position call;
};

struct v8_code {
    uint64_t start, end;
    uint64_t identity;
    uint64_t fingerprint;
    uint64_t loaded_at, checked_at;
    enum v8_code_kind kind;
    uint64_t bytecode;                  /* Of baseline code. */
    const struct v8_function *function; /* Of optimised code; or NULL. */
    v8_positions positions;
    uint64_t exits; /* From this offset on, optimised code only leaves for the interpreter. */
    uint64_t lazy_exits;
    VECTOR(uint32_t) lazy_returns; /* For each of those, the offset that its call would have returned to. */
    VECTOR(struct v8_inlining) inlinings;
};

/* Start with {0}. */
struct v8_codes {
    VECTOR(struct v8_code *) all;
    struct map by_pc, by_start;
    struct map misses;       /* From a page to when it is to be searched again. */
    struct map chunks;       /* Those of the heap in which code has been seen. */
    uint64_t first_identity; /* Of all[0]. */
};

struct v8_code_query {
    uint64_t address, lowest; /* Nothing below `lowest` is searched. */
    uint64_t time, now;       /* Of the sample, and at which the heap began to be read. */
    bool has_ended;
    struct memory *memory; /* The heap's, with no cache. */
};

/* It can be used again, and gives no identity twice. */
void v8_codes_deinit(struct v8_codes *codes);
struct v8_code *v8_codes_find(struct v8_codes *codes, struct v8_functions *functions,
                              const struct v8_heap *heap, const struct v8_code_query *query);
bool v8_codes_were_near(const struct v8_codes *codes, uint64_t address);
struct v8_code *v8_codes_get(const struct v8_codes *codes, uint64_t identity);
/* To discard code that is in a call, V8 points the return address at an exit. Gives the old offset, or 0. */
uint64_t v8_code_original_return(struct v8_code *code, const struct v8_heap *heap, uint64_t offset);
/* Appends optimised code's function, and those inlined at the offset. */
void v8_code_frames(const struct v8_code *code, uint64_t offset, managed_frame_vector *frames);
