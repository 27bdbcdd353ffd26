/*
 * Keeps the cost of breakpoints to a share of the time, by watching in short windows once events are very
 * frequent. What happens between windows is estimated from the rate in the last one, by the target's CPU
 * time, and is shared among the hits of the next. It does no I/O.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Totals since the start. */
struct duty_reading {
    uint64_t hits, cpu_time;
};

struct duty_cycle {
    uint64_t hit_cost;
    int64_t allowance; /* Time that hits may still take. */
    uint64_t time;
    bool is_paused;
    bool has_paused, is_rough; /* Rough: hits took so much of a window that its rate is uncertain. */
    struct duty_reading switched_at;
    double rate;               /* Hits for each nanosecond of the target's own work. */
    double unwatched, portion; /* Events that no hit stands for yet, and how many each takes on. */
    uint64_t window_hits;
};

struct duty_cycle duty_cycle_start(uint64_t hit_cost, uint64_t now);
/* Charges new hits. Returns whether it is time to pause, or to resume. */
bool duty_cycle_is_due(struct duty_cycle *cycle, uint64_t now, uint64_t hits);
/* Pauses or resumes. Take the reading while the breakpoints are off. */
void duty_cycle_switch(struct duty_cycle *cycle, struct duty_reading reading);
/* How many events the next hit stands for. */
double duty_cycle_take_scale(struct duty_cycle *cycle);
