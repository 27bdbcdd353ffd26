/* Reads the files of report and diff, as -t, --from, --to and --symbols say. */
#pragma once

#include "cmd/options.h"
#include "profile/profile.h"

/* Merges the files. It is an error if no sample is left. */
struct error *report_input_load(const struct options *options, const char *const *paths, size_t count,
                                struct profile *profile, struct profile_sink *sink);
