/* Finds the threads that can never go on, given one sample of each thread. */
#pragma once

#include "profile/profile.h"

typedef VECTOR(struct sample) sample_vector;

struct deadlock {
    /* Each waits for the next, and the last for the first. Or one thread, whose lock's owner has exited. */
    sample_vector cycle;
    sample_vector behind; /* Those that wait for one of these, at first hand or through others. */
};

typedef VECTOR(struct deadlock) deadlock_vector;

/* Threads are read one at a time, so give an owner only where a second reading has confirmed it. */
deadlock_vector deadlocks_find(const struct profile *profile, const sample_vector *samples);
void deadlocks_deinit(deadlock_vector *deadlocks);

static inline bool deadlock_is_cycle(const struct deadlock *deadlock)
{
    return deadlock->cycle.items->owner != SAMPLE_OWNER_EXITED;
}
