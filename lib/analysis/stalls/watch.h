/* Divides one thread's samples into idle time and the stretches between, and reports the long ones. */
#pragma once

#include "analysis/stalls/idle.h"
#include "analysis/stalls/standing.h"
#include "analysis/stalls/turns.h"

/* What the watches of all threads share. */
struct watch_context {
    const struct stall_options *options;
    struct stall_stacks stacks;
    struct stall_history history;
};

struct watch {
    struct watch_context *context;
    uint32_t thread;
    uint32_t name, full_name; /* When the filter was last asked. */
    bool is_watched;
    bool is_incidental; /* A child process, which may be no more than a tool. */
    bool is_seen_from_start, is_starting;
    bool has_reported, was_said_busy;
    struct standing standing;
    struct idle_election election;
    uint32_t idle_stack;
    unsigned revisions;    /* Of the idle wait, after which all was judged afresh. */
    sample_vector pending; /* Samples wait for the choice of the idle wait, and for the counters. */
    uint64_t first_time;
    uint64_t judged_time; /* Of the last sample that has left `pending`. */
    struct stretch stretch;
    uint32_t stuck_place; /* Of the stretch's last sample that was stuck. */
    struct turns turns;
    double busy_share;   /* Of its recent samples. */
    uint32_t last_place; /* Remembers the answer for a nested loop. */
    bool last_place_is_idle;
};

void watch_destroy(struct watch *watch);
void watch_add(struct watch *watch, const struct sample *sample);
/* Judges the samples up to a time. Without an idle wait they are kept, unless they must go. */
void watch_advance(struct watch *watch, uint64_t until, bool must_drain);
/* For live use: does not wait for more evidence where the thread is stuck, and announces a stall that lasts.
 */
void watch_catch_up(struct watch *watch, uint64_t until);
bool watch_is_calm(struct watch *watch);
/* Reports the rest. */
void watch_end(struct watch *watch);
void watch_keep_stacks(struct watch *watch, struct stack_compaction *compaction);
