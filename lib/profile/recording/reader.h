/* Reads a recording. Most callers want profile/load.h. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/*
 * Reads from just past the magic. Adds to the profile's tables, and replaces its settings. A file that is
 * cut or damaged gives what came before, and a warning. A limit met after the time `needed_until` is no
 * error. A trusted file has no limits on its total size.
 */
struct error *recording_read(FILE *stream, uint64_t needed_until, bool is_trusted, struct profile *profile,
                             struct profile_sink *sink, struct warnings *warnings);
