/*
 * The clock and the pipeline. A thread of its own takes and walks samples; the caller's thread names them and
 * feeds a sink, so that neither a large debug file nor a slow reader delays a sample.
 */
#pragma once

#include "analysis/contention.h"
#include "analysis/time_split.h"
#include "profile/stack_compaction.h"
#include "runtime/table.h"
#include "target/target.h"
#include "unwind/unwinder.h"

struct sampler_options {
    int32_t pid;
    struct process_selection others;
    char *const *command;      /* To launch, where there is no PID. */
    const char *core, *replay; /* A file to read in place of either. */
    const char *event;         /* What sets samples off in place of a timer; or NULL. */
    bool counts_every_event;
    const char *replay_to_save; /* Or NULL. */
    bool stdout_to_stderr, follow_children, kernel_frames;
    bool snapshot;              /* One sample of each thread. */
    bool forgets_ended_threads; /* Their rows in the profile are reused, and no command line is kept. */
    uint64_t duration;          /* Or 0. */
    uint64_t period;
    const char *const *threads;
    enum sample_mode mode;
    enum engine engine;
    enum unwind_method unwind;
    struct runtime_options runtimes; /* Its search and its outlets for messages are set from those below. */
    struct debug_search search;
    struct warnings *warnings;  /* Called on the caller's thread. */
    struct warnings *debug_log; /* Called on either thread; or NULL. */
};

/* Samples and frames are counted by weight. Strings last as long as the sampler and the profile. */
struct sampler_summary {
    const struct time_split *split;
    const struct contention *contention;
    uint64_t samples, whole_samples, unsampled, frames, nameless_frames;
    uint64_t observations; /* Samples that are not `unsampled`, whatever their weight. */
    size_t threads;
    const char *least_named_module; /* Or NULL. */
    /* The rest is set once sampling has ended. */
    uint64_t ticks; /* With those that were skipped on request. */
    uint64_t pause_count, median_pause, longest_pause;
    struct target_statistics target;
    const char *advice; /* On naming JIT code; or NULL. */
};

struct sampler;

/* The options must outlast the sampler. */
struct error *sampler_start(const struct sampler_options *options, struct profile *profile,
                            struct sampler **result);
void sampler_destroy(struct sampler *sampler);

int32_t sampler_pid(const struct sampler *sampler);
/* Waits until sampling has ended, a signal comes or the time is over; then feeds the sink what has come. */
struct error *sampler_poll(struct sampler *sampler, uint64_t timeout, struct profile_sink *sink,
                           bool *has_ended);
void sampler_keep_stacks(struct sampler *sampler, struct stack_compaction *compaction);
/* In wall mode: from the next tick on, a sample stands for this many periods more. */
void sampler_skip_periods(struct sampler *sampler, unsigned count);
/* Asks it to end. Polling goes on until it has. */
void sampler_stop(struct sampler *sampler);
struct sampler_summary sampler_summarize(const struct sampler *sampler);
/* Once sampling has ended: fails where the event could never be watched. */
struct error *sampler_check_outcome(const struct sampler *sampler);
