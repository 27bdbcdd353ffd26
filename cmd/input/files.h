/* Reads the files of report and diff, as -t, --from, --to and --symbols say. */
#pragma once

#include "cmd/options.h"
#include "profile/profile.h"

/* Merges the files. It is an error if no sample is left. */
struct error *report_input_load(const struct options *options, const char *const *paths, size_t count,
                                struct profile *profile, struct profile_sink *sink);
/* Reads folded text that has two counts on each line. */
struct error *report_input_load_differential(const struct options *options, const char *path,
                                             struct profile *profile, struct profile_sink *before,
                                             struct profile_sink *after);
