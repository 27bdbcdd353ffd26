/* Continuous recording: a new file for each --every, of which --keep stay. Each sample goes to just one. */
#pragma once

#include "cmd/options.h"
#include "profile/profile.h"

struct series;

/* Checks the options, and that the first file can be written. */
struct error *series_create(const struct options *options, const struct profile *profile,
                            struct series **created);
void series_destroy(struct series *series);

struct profile_sink *series_sink(struct series *series);
/* Call often while sampling. */
struct error *series_idle(struct series *series);
/* Call after a compaction of the profile's stacks. */
void series_forget_stacks(struct series *series);
struct error *series_finish(struct series *series);
