/* A sink that gathers what a format needs to know of the samples. */
#pragma once

#include "analysis/contention.h"
#include "analysis/filter.h"
#include "analysis/stalls/finder.h"
#include "analysis/time_split.h"
#include "profile/views/call_tree.h"
#include "profile/views/timeline.h"

enum report_detail { DETAIL_TOTALS, DETAIL_TIMES, DETAIL_STALLS };

struct report {
    struct profile_sink sink;
    const struct profile *profile;
    enum report_detail detail;

    /* The caller may set these before the first sample. */
    struct label_style style;          /* The user's part of it. */
    uint64_t from;                     /* Where the time shown starts. */
    struct stack_filter *filter;       /* Or NULL. The report destroys it. */
    const char *const *source_folders; /* More places with source files; NULL-terminated, or NULL. */
    module_test *is_runtime_module;    /* Or NULL. */
    uint64_t size_limit;               /* Of the output, in bytes; or 0. */
    bool wants_locks;                  /* Even where the detail has no stalls. */

    struct tally tally;
    struct timeline timeline; /* Its runs have an enum activity. */
    uint64_t left_out;        /* The weight that the filter dropped. */

    /* These see every sample, as it was before the filter. */
    struct activity_cache activities;
    bool saw_runtime;
    struct contention contention;
    struct stall_listener stall_listener;
    struct stall_options stall_options;
    struct stall_finder *stall_finder;
    VECTOR(struct stall) stalls;
    uint64_t unlisted_stall_count;
};

void report_init(struct report *report, const struct profile *profile, enum report_detail detail);
void report_deinit(struct report *report);
/* Call after the last sample. */
void report_finish(struct report *report);

/* The command line, or a stand-in. */
const char *report_title(const struct report *report);
/* "990 samples in 10.0 s, CPU time at 99 Hz", and what --focus left out, for the caller to free. */
char *describe_run(const struct report *report, const struct profile_settings *settings, uint64_t weight);
char *report_describe(const struct report *report);
uint64_t report_duration(const struct report *report);
/* The name of the frame that a stall is put down to. */
const char *report_stall_place(const struct report *report, const struct stall *stall);

/* Whether it may have lasted longer than the samples show. */
static inline bool stall_is_cut(const struct stall *stall)
{
    return !stall->has_ended || stall->was_under_way;
}

/* What a weight counts: "sample", "event" or "byte". */
const char *weight_noun(const struct profile *profile, const struct profile_settings *settings);

/* The time that a weight of 1 stands for; 0 for events and for folded text. */
static inline uint64_t time_per_weight(const struct profile_settings *settings)
{
    return settings->event ? 0 : settings->period;
}

static inline bool has_times(const struct profile_settings *settings)
{
    return settings->period || settings->event;
}

static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
