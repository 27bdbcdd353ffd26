/* When the sampling thread ticks. It knows the time only through a clock, so tests need no sleep. */
#pragma once

#include "target/target.h"

/* What sets samples off. */
struct trigger {
    /* When to tick next, after a tick at `last` in a run that began at `first`. */
    uint64_t (*next_tick)(struct trigger *self, uint64_t first, uint64_t last);
    uint64_t period, random;
    unsigned skipped; /* Periods to pass over before the next tick. */
};

/* One tick at a random moment in each period, so that no beat of the target's can lock on to ours. */
struct trigger timer_trigger(uint64_t period, uint64_t seed);
/* The kernel takes a sample at each event, so ticks only collect those, and find new threads. */
struct trigger event_trigger(void);

struct schedule {
    struct clock *clock;
    struct trigger *trigger;
    uint64_t duration;         /* Or 0. */
    uint64_t counter_interval; /* Between readings of the runtimes' counters. */
    /* Called after each tick. Returns false to end the run. */
    bool (*after_tick)(struct schedule *self, uint64_t time, bool counters_are_due);
};

/* Ticks until the duration is over or the target ends. Returns how often it did. */
uint64_t schedule_run(struct schedule *schedule, struct target *target);
