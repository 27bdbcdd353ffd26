/* The lengths of a loop's turns, and the stacks that turns of each length had. Start with {0}. */
#pragma once

#include "analysis/stalls/stretch.h"

struct turns {
    struct map counts;  /* By length in sampling periods, rounded where that is long. */
    struct map weights; /* By a class of lengths, and a path. */
    uint64_t count, worst;
};

void turns_deinit(struct turns *turns);
void turns_add(struct turns *turns, const struct stretch *stretch, uint64_t duration, uint64_t period);
void turns_keep_stacks(struct turns *turns, struct stall_stacks *stacks, struct stack_compaction *compaction);
/* False where there were too few for a distribution. Fills in all but the thread. */
bool turns_summarize(const struct turns *turns, struct stall_stacks *stacks, struct turn_summary *summary);
