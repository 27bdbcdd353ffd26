/* The output formats. Writers leave a failed write in the stream's error flag, for the caller to report. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"

struct report {
    const struct profile *profile;
    const struct tally *tally;
    struct label_style style; /* The user's part of it: lines and annotate. */
};

struct format {
    const char *name, *extension;
    bool binary;
    void (*write)(const struct report *report, FILE *stream);
};

/* By name if one is given, else by the path's extension, else folded. Either may be NULL. */
struct error *format_choose(const char *name, const char *path, const struct format **format);

void write_folded(const struct report *report, FILE *stream);
