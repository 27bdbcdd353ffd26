/* From a file, a recording or folded text, to a profile's tables and a sink. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct load_options {
    const char *const *threads; /* As for thread_filter_matches; applied to each thread's last name. */
    uint64_t from, to;          /* In the file's own time. A `to` of 0 is no limit. */
    struct warnings *warnings;
    bool is_trusted;             /* It may take any amount of memory, however small it is. */
    bool no_thread_frame;        /* In folded text. */
    struct profile_sink *before; /* Asks for a differential file, and takes its first counts. */
};

/*
 * "-" is stdin. The profile's settings are set before the sink is first called; for folded text, which has no
 * times, the period is 0. A further file is merged into the profile: its times follow the duration so far.
 * Errors and warnings begin with the file's name.
 */
struct error *profile_load(const char *path, const struct load_options *options, struct profile *profile,
                           struct profile_sink *sink);
struct error *profile_load_stream(FILE *stream, const char *name, const struct load_options *options,
                                  struct profile *profile, struct profile_sink *sink);
