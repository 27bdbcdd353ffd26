/*
 * The kernel's copy of a stack ends at 64 KB, at a page that was never touched, or at the end of an alternate
 * stack. The rest is read a moment later, and must lead through the same frames as the rest that was read
 * before the sample. One pair of readings serves all the samples between them. The thread may still have been
 * elsewhere in between, so a joined stack is believed only if a stop has once shown that very stack.
 * Start with {0}.
 */
#pragma once

#include "target/linux/watch.h"

struct stack_reading {
    struct stack_buffer buffer;
    struct memory_block rest; /* In the buffer. */
    uint64_t time;
};

struct perf_join {
    struct stack_reading earlier, later;
    uint64_t same_from; /* From this address up the two are known to be equal; or 0. */
    struct map proven;  /* The fingerprints of walks at stops. */
};

void perf_join_deinit(struct perf_join *join);
/* Walks the capture with the rest of its stack. Returns whether that walk can be believed. */
bool perf_join_walk(struct perf_join *join, struct linux_target *target, struct thread *thread,
                    struct capture *capture, struct walk_outcome *outcome);
void perf_join_note_stopped_walk(struct perf_join *join, const struct walk_outcome *outcome);
/* Whether a sample is from before the first reading, so that its failure says nothing of those to come. */
bool perf_join_is_too_new(const struct perf_join *join, uint64_t sample_time);
