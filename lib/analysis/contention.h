/*
 * The locks that cost a wall-mode profile most, and what their holders did meanwhile. Waits for a condition,
 * a semaphore or a thread's end are no contention, and are left out.
 */
#pragma once

#include "base/text.h"
#include "profile/stack_compaction.h"

enum { CONTENTION_MAX_STACKS = 5 };

/* Stacks with the same functions count as one. */
struct contention_stack {
    uint32_t stack;
    uint64_t weight; /* The waiters' time, for a holder's stack too. */
};

struct contended_lock {
    uint32_t lock; /* Locks of one kind and one named object count as one, and this is the first. */
    uint64_t weight;
    /* Heaviest first. Time in which the holder was unknown is in no holder's stack. */
    struct contention_stack holders[CONTENTION_MAX_STACKS], waiters[CONTENTION_MAX_STACKS];
    size_t holder_count, waiter_count;
};

typedef VECTOR(struct contended_lock) contended_lock_vector;

/* Adds up the samples given to `sink`, which should be those of all threads. */
struct contention {
    struct profile_sink sink;
    const struct profile *profile;
    struct map threads;         /* From a thread's id in the system to its struct contention_thread. */
    struct map groups, by_name; /* From a lock, and from a kind and object, to the lock that stands for it. */
    struct map holders, waiters; /* From a lock and a stack to a weight. */
};

void contention_init(struct contention *contention, const struct profile *profile);
void contention_deinit(struct contention *contention);
void contention_keep_stacks(struct contention *contention, struct stack_compaction *compaction);
/* At most `limit` locks, the costliest first, for the caller to free with vector_deinit. */
contended_lock_vector contention_rank(const struct contention *contention, size_t limit);
/*
 * Appends a line for each of the few locks that cost anything to speak of, such as
 * "2.41 s waiting for monitor Bank.Account, held in Main > Transfer > Sleep". Each ends with a newline.
 */
void contention_describe(const struct contention *contention, struct text *lines);
