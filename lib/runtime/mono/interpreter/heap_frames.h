/*
 * Mono 6.12's interpreter keeps its frames on the heap, in a stack of its own for each thread, and runs many
 * of them in one native frame (mono/mini/interp/interp-internals.h). They are copied while the thread is
 * held.
 */
#pragma once

#include "runtime/runtime.h"

enum { MAX_HEAP_FRAMES = 4096, KNOWN_THREADS = 256, IN_ANY_NATIVE_FRAME = 0 };

struct heap_frame {
    uint64_t address, parent;
    uint64_t method;       /* Its InterpMethod. */
    uint64_t data;         /* Its locals and operands. */
    uint64_t mark;         /* InterpFrame.native_stack_addr */
    uint64_t native_stack; /* A spot in the native frame that made it; or IN_ANY_NATIVE_FRAME. */
};

struct heap_frames {
    unsigned word;
    uint8_t stack_pointer;
    struct code_range loop; /* The interpreter's native function. */
    struct known_thread {
        int32_t id;
        uint64_t context; /* Its ThreadContext. */
    } threads[KNOWN_THREADS];

    /* The last copy, outermost first. */
    struct heap_frame frames[MAX_HEAP_FRAMES];
    size_t count;
    bool is_cut; /* The outermost did not fit. */
};

/* As runtime_ops.snapshot. Leaves no frames where the thread is not in such an interpreter. */
void heap_frames_copy(struct heap_frames *copy, const struct sampled_thread *thread, struct memory *heap);
/* Has the next copy search for the thread's stack anew. */
void heap_frames_forget(struct heap_frames *copy, int32_t thread);
