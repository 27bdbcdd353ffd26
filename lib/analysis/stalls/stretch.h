/* Adds up the samples between two idle waits, and tells what most of that time went on. Start with {0}. */
#pragma once

#include "analysis/stalls/history.h"
#include "base/clock.h"

/* Readings of the runtime's counters come with the samples, so they trail a stall's end by no more. */
#define STALL_COUNTER_DELAY (50 * MILLISECOND)

struct stretch {
    uint64_t start;
    uint64_t weight[STALL_CAUSE_COUNT], opaque_weight[STALL_CAUSE_COUNT];
    uint64_t total_weight, stuck_weight;
    struct map path_weights; /* Not empty while the stretch is open. The low half of a key is the path. */
    struct map lock_weights; /* By lock and owner. */
    bool was_announced;
};

void stretch_deinit(struct stretch *stretch);
void stretch_add(struct stretch *stretch, struct stall_stacks *stacks, const struct sample *sample);
void stretch_keep_stacks(struct stretch *stretch, struct stall_stacks *stacks,
                         struct stack_compaction *compaction);
/* Fills in the causes, stacks, lock and witnesses of a stall that has its thread and times. */
void stretch_explain(const struct stretch *stretch, struct stall_stacks *stacks,
                     const struct stall_history *history, struct stall *stall);
