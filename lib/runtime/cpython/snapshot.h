/*
 * A thread's Python frames, copied while it cannot move.
 *
 * One native call of _PyEval_EvalFrameDefault runs any number of Python frames: a segment of the chain. It
 * keeps a marker in its own stack frame, which is a _PyCFrame before 3.13 and an entry frame from then on.
 * The marker's address tells where among the native frames the segment belongs.
 */
#pragma once

#include "runtime/cpython/code.h"
#include "runtime/cpython/threads.h"

enum { MAX_PYTHON_FRAMES = 16384, MAX_SEGMENTS = 8192 };

struct python_frame {
    uint64_t code, instruction;
    uint64_t fingerprint; /* Of the code; 0 where that is long-lived. */
    bool is_generator;    /* Or a coroutine. */
};

struct segment {
    uint64_t marker;       /* 0 where the chain could not be followed that far. */
    uint32_t first, count; /* Of its frames, the innermost first. */
};

struct python_snapshot {
    int32_t thread;
    bool is_collecting;
    uint32_t frame_count, segment_count;
    struct segment unfinished;
    struct segment segments[MAX_SEGMENTS];
    struct python_frame frames[MAX_PYTHON_FRAMES];
};

/* Does not allocate. */
void python_snapshot_take(struct python_snapshot *snapshot, const struct python_heap *heap,
                          const struct sampled_thread *thread, struct python_threads *threads,
                          struct python_codes *codes);
