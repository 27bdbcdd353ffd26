#include "sampler/pauses.h"

#include "base/util.h"

void pauses_add(struct pauses *pauses, uint64_t duration)
{
    pauses->count++;
    pauses->longest = MAX(pauses->longest, duration);
    unsigned doublings = 0;
    for (; duration >= 2 * PAUSE_STEPS_PER_DOUBLING; duration /= 2)
        doublings++;
    pauses->buckets[doublings * PAUSE_STEPS_PER_DOUBLING + duration]++;
}

uint64_t pauses_median(const struct pauses *pauses)
{
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < PAUSE_BUCKETS && pauses->count; bucket++) {
        seen += pauses->buckets[bucket];
        if (seen * 2 < pauses->count)
            continue;
        unsigned doublings = bucket < PAUSE_STEPS_PER_DOUBLING ? 0 : bucket / PAUSE_STEPS_PER_DOUBLING - 1;
        return (uint64_t)(bucket - doublings * PAUSE_STEPS_PER_DOUBLING) << doublings;
    }
    return 0;
}
