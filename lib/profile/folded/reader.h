/* Reads folded text. Most callers want profile/load.h. */
#pragma once

#include "profile/folded/line_reader.h"
#include "profile/profile.h"

/* A line's first name is its thread. Each line that cannot be read is a warning, and none readable an error.
 */
struct error *folded_read(struct line_reader *lines, struct profile *profile, struct profile_sink *sink,
                          struct warnings *warnings);
