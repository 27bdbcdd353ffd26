/* How long threads were held, in constant memory. Start with {0}. */
#pragma once

#include <stdint.h>

enum { PAUSE_STEPS_PER_DOUBLING = 32, PAUSE_BUCKETS = 64 * PAUSE_STEPS_PER_DOUBLING };

struct pauses {
    uint64_t count, longest;
    uint32_t buckets[PAUSE_BUCKETS];
};

void pauses_add(struct pauses *pauses, uint64_t duration);
/* To within 3%. */
uint64_t pauses_median(const struct pauses *pauses);
