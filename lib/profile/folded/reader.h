/* Reads folded text. Most callers want profile/load.h. */
#pragma once

#include "profile/folded/line_reader.h"
#include "profile/profile.h"

struct folded_options {
    bool no_thread_frame; /* Otherwise a line's first name is its thread. */
    /* Takes the first counts of a differential file, which it must then be. NULL leaves them out. */
    struct profile_sink *before;
    struct warnings *warnings;
};

/* Each line that cannot be read is a warning. It is an error if most cannot. */
struct error *folded_read(struct line_reader *lines, const struct folded_options *options,
                          struct profile *profile, struct profile_sink *sink);
