/*
 * The recent past of all threads, for a flight recorder. Most threads do nothing for long, so each run of
 * equal samples is kept as one entry, and is spread evenly over its time again when it is played back.
 */
#pragma once

#include "profile/stack_compaction.h"

/* Start with {0}. */
struct sample_window {
    VECTOR(struct sample_run) runs; /* In the order of their starts, to within some milliseconds. */
    struct map latest_runs;         /* From a thread to its last run's index. */
    VECTOR(struct counter_reading) readings;
};

void sample_window_deinit(struct sample_window *window);
void sample_window_add(struct sample_window *window, const struct sample *sample, uint64_t period);
void sample_window_add_reading(struct sample_window *window, const struct counter_reading *reading);
/* Each counter keeps its last value from before that time. */
void sample_window_forget(struct sample_window *window, uint64_t before);
void sample_window_keep_stacks(struct sample_window *window, struct stack_compaction *compaction);

static inline size_t sample_window_size(const struct sample_window *window)
{
    return window->runs.count + window->readings.count;
}

/*
 * Gives the sink what lies between two times, counted from the first. Where that would be millions of
 * samples, those of a run are joined into fewer with more weight.
 */
struct error *sample_window_play(const struct sample_window *window, uint64_t from, uint64_t to,
                                 struct profile_sink *sink);
