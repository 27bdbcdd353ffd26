/* A sink that gathers what a format needs to know of the samples. */
#pragma once

#include "analysis/stalls/finder.h"
#include "profile/views/call_tree.h"
#include "profile/views/timeline.h"

enum report_detail { DETAIL_TOTALS, DETAIL_TIMES, DETAIL_STALLS };

struct report {
    struct profile_sink sink;
    const struct profile *profile;
    enum report_detail detail;
    struct label_style style; /* The user's part of it: lines and annotate. */
    uint64_t from;            /* Where the time shown starts. */
    struct tally tally;
    struct timeline timeline;
    struct stall_listener stall_listener;
    struct stall_options stall_options;
    struct stall_finder *stall_finder;
    VECTOR(struct stall) stalls;
};

void report_init(struct report *report, const struct profile *profile, enum report_detail detail);
void report_deinit(struct report *report);
/* Call after the last sample. */
void report_finish(struct report *report);

/* The command line, or a stand-in. */
const char *report_title(const struct report *report);
/* "990 samples in 10.0 s, CPU time at 99 Hz", for the caller to free. */
char *describe_run(const struct profile_settings *settings, uint64_t samples, uint64_t from);
char *report_describe(const struct report *report);
uint64_t report_duration(const struct report *report);

static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
