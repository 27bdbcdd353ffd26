/* Tables that lead from an offset in bytecode or machine code to a place in the source. */
#pragma once

#include "runtime/v8/heap.h"

enum { V8_NOT_INLINED = -1, V8_NO_POSITION = -1 };

struct v8_position {
    uint64_t start;   /* The first code offset that it holds for. */
    int32_t source;   /* In characters from the start of the script; or V8_NO_POSITION. */
    int32_t inlining; /* An index into the optimised code's inlined calls; or V8_NOT_INLINED. */
};

typedef VECTOR(struct v8_position) v8_positions;

/* From the bits of a SourcePosition. */
struct v8_position v8_position_unpack(uint64_t bits);
/* From a source position table. */
void v8_positions_load(v8_positions *positions, const struct v8_heap *heap, uint64_t table);
struct v8_position v8_positions_find(const v8_positions *positions, uint64_t offset);
/* For baseline code, from its bytecode offset table. `source` is then an offset in the bytecode. */
void v8_positions_load_baseline(v8_positions *positions, const struct v8_heap *heap, uint64_t table,
                                uint64_t bytecode);
