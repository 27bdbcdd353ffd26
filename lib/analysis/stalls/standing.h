/* What each thread is doing now, and since when: the evidence for deadlocks and an exhausted thread pool. */
#pragma once

#include "analysis/stalls/stacks.h"

/* Start with {0}. */
struct standing {
    struct sample latest;
    uint32_t place;      /* Where it was last blocked, unless it has left. A signal handler is no leaving. */
    uint64_t place_time; /* Since when. */
    struct sample wait;  /* Its last sample there that had an owner; or all 0. */
    uint64_t wait_time;  /* Since when it has had that lock and owner. */
    /* The time in which it was in a deadlock or behind one. The end is UINT64_MAX while that lasts. */
    uint64_t hang_start, hang_end;
    bool is_in_exhausted_pool;
};

typedef VECTOR(struct standing *) standing_vector;

void standing_add(struct standing *standing, struct stall_stacks *stacks, const struct sample *sample);
void standing_keep_stacks(struct standing *standing, struct stall_stacks *stacks,
                          struct stack_compaction *compaction);
bool standing_was_hung(const struct standing *standing, const struct sample *sample);

/* These take all live threads, and tell the listener of what is new. */
void standings_find_deadlocks(const standing_vector *threads, const struct profile *profile,
                              const struct stall_options *options);
void standings_find_exhausted_pools(const standing_vector *threads, struct stall_stacks *stacks,
                                    const struct stall_options *options);
