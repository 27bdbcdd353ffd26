/*
 * A sink that passes samples on as those of another profile, with just the rows that they need. The source
 * may then reuse its own rows for threads that have ended.
 */
#pragma once

#include "profile/profile.h"

struct profile_copier {
    struct profile_sink sink;
    const struct profile *from;
    struct profile *to;
    struct profile_sink *output;
    uint64_t start; /* The source's time that is the copy's 0. Earlier samples count as then. */
    struct map strings, frames, stacks, threads;
    VECTOR(uint32_t) path;
};

void profile_copier_init(struct profile_copier *copier, const struct profile *from, struct profile *to,
                         struct profile_sink *output, uint64_t start);
void profile_copier_deinit(struct profile_copier *copier);
/* Gives the copy the source's settings, as of `start` and up to `end`. */
void profile_copier_copy_settings(struct profile_copier *copier, uint64_t end);
/* Call after a compaction of the source's stacks. */
void profile_copier_forget_stacks(struct profile_copier *copier);
