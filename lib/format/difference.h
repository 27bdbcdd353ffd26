/* Two runs in one profile, compared by their shares of samples so that run length drops out. */
#pragma once

#include <stdio.h>

#include "format/report.h"

struct compared_run {
    const char *name;
    char *description;
    struct tally tally;
};

void write_difference_table(const struct profile *profile, const struct compared_run runs[2],
                            struct label_style style, FILE *stream);
/* "stack BEFORE AFTER", with the first counts scaled to the second run's total. */
void write_difference_folded(const struct profile *profile, const struct compared_run runs[2],
                             struct label_style style, FILE *stream);
