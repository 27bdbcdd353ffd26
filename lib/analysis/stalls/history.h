/* The latest samples of all threads, and the runtime's time in its GC and JIT. Start with {0}. */
#pragma once

#include "analysis/stalls/stacks.h"

/* At least this many samples are kept, and at most twice as many. */
enum { STALL_HISTORY_SAMPLES = 1 << 17 };

struct runtime_work {
    uint64_t time; /* Of the reading that showed it. */
    uint64_t duration;
    int32_t pid;
    enum stall_cause cause;
};

struct stall_history {
    VECTOR(struct sample) samples;
    VECTOR(struct runtime_work) work;
    struct map counter_values;
    uint64_t latest; /* Times are raised to it, so that they are in order. */
};

void stall_history_deinit(struct stall_history *history);
void stall_history_add_sample(struct stall_history *history, const struct sample *sample);
void stall_history_add_reading(struct stall_history *history, const struct counter_reading *reading);

/* Only the very latest samples keep their stacks; the others go. */
void stall_history_keep_stacks(struct stall_history *history, struct stack_compaction *compaction);

/* The time that readings in (from, to] added to the counters of STALL_GC or STALL_JIT. */
uint64_t stall_history_work(const struct stall_history *history, int32_t pid, enum stall_cause cause,
                            uint64_t from, uint64_t to);
/* Of a stall longer than the history, only the end is looked at. */
void stall_history_find_witnesses(const struct stall_history *history, struct stall_stacks *stacks,
                                  struct stall *stall);
