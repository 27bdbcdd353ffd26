/*
 * A sink that keeps when each stack was seen, as runs of like samples, and fills a tally as it goes. When the
 * runs grow too many, those of one stack that lie close together merge: weights stay exact, and times blur.
 */
#pragma once

#include "profile/views/tally.h"

enum { TIMELINE_RUN_LIMIT = 400000 };

struct run {
    uint64_t first, last; /* The times of its first and last samples. */
    uint64_t weight;
    uint32_t row; /* In the tally. */
    uint8_t state;
    uint8_t activity; /* Whatever the caller sorts samples by. */
};

struct timeline {
    struct profile_sink sink;
    const struct profile *profile;
    struct tally *tally;
    VECTOR(struct run) runs; /* One thread's are in order of their first samples. */
    uint64_t grain;          /* Runs that start in the same stretch of this length merge; 0 at first. */
    size_t limit;
    struct map thread_runs, row_runs; /* The latest run + 1. */
};

void timeline_init(struct timeline *timeline, const struct profile *profile, struct tally *tally);
void timeline_deinit(struct timeline *timeline);
/* What the sink does, with an activity of 0. */
void timeline_add(struct timeline *timeline, const struct sample *sample, uint8_t activity);
