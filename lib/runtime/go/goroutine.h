/*
 * The goroutine that a thread works for. The runtime's own work, C code and signal handlers run on other
 * stacks than the goroutine's, which then is not in the sample. It is copied while the thread is held, since
 * the goroutine goes on, or its stack moves, as soon as the thread does. See runtime/runtime2.go in Go.
 */
#pragma once

#include "runtime/go/go_arch.h"
#include "runtime/runtime.h"

enum { KNOWN_THREADS = 1024 };

struct goroutine {
    bool is_known;    /* The thread's record, its m, was found. */
    uint64_t address; /* Of its g; 0 while the thread has none. */
    uint64_t stack_low, stack_high;
    uint64_t saved_sp, saved_pc, saved_link; /* As of its last switch to the system stack. */
    struct memory_block stack;               /* Empty where the sample has it. */
};

struct goroutine_reader {
    const struct go_arch *arch;
    struct code_range cgo_call; /* runtime.asmcgocall, in the process. */
    uint8_t *room;
    struct known_thread {
        int32_t id;
        uint32_t searches;
        uint64_t record;
    } threads[KNOWN_THREADS];
};

void goroutine_reader_init(struct goroutine_reader *reader, const struct go_arch *arch);
void goroutine_reader_deinit(struct goroutine_reader *reader);
/* On the terms of runtime_ops.snapshot. The copy lasts until the next call. */
void goroutine_read(struct goroutine_reader *reader, const struct sampled_thread *thread, struct memory *heap,
                    struct goroutine *goroutine);

static inline bool goroutine_has(const struct goroutine *goroutine, uint64_t address)
{
    return address >= goroutine->stack_low && address < goroutine->stack_high;
}
