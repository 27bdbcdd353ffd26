/*
 * Turns sightings of threads on a core into sample weights, and keeps their sum at the CPU time that was
 * really used. Start with {0}.
 *
 * A sighting at a random moment is worth one period, whatever came before it: paying it the time since the
 * last one would hand each function the time of its neighbours. The account steps in only when sightings and
 * the kernel's clocks drift apart. It keeps user and system time apart, because a stop tends to land at the
 * end of a system call, which must not collect the time of the code before it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* The kernel reports the split in steps of this much, and a running thread's total up to this much late. */
#define CPU_CLOCK_STEP (10 * MILLISECOND)

enum cpu_place { PLACE_USER, PLACE_KERNEL, PLACE_EITHER };

struct cpu_time {
    int64_t total, system;
};

struct cpu_account {
    int64_t user, system; /* Used, and not yet paid to a sample. Either may be below zero. */
    uint64_t payments, last_weight;
    uint64_t set_aside; /* Periods paid to sightings that a later sample is to stand for. */
    enum cpu_place last_place;
};

void cpu_account_add(struct cpu_account *account, struct cpu_time used);
/*
 * For an account whose user time a timer samples in full. What that leaves over is system time which the
 * kernel's ticks missed, or else the hypervisor's. Takes it for the former, up to `most`, and returns how
 * much that is.
 */
int64_t cpu_account_mend_split(struct cpu_account *account, int64_t most, uint64_t period);
int64_t cpu_account_balance(const struct cpu_account *account, enum cpu_place place);

/* Whether a sighting there would get a weight. */
bool cpu_account_can_pay(const struct cpu_account *account, enum cpu_place place, uint64_t period);
/*
 * The weight of a sighting: from 1 to `most`, or 0 where that place has had more than its time. `worth` is
 * the number of periods since the thread was last looked at.
 */
uint64_t cpu_account_pay(struct cpu_account *account, enum cpu_place place, uint64_t period, uint64_t worth,
                         uint64_t most);
/* For a sample that the kernel's own timer has weighed. */
void cpu_account_charge(struct cpu_account *account, enum cpu_place place, uint64_t period, uint64_t weight);
/* Takes out the periods that have waited so long for a sighting that the next would say nothing of them. */
uint64_t cpu_account_take_overdue(struct cpu_account *account, uint64_t period);
/* Takes out the whole periods of system time, where no sighting can be had for it. */
uint64_t cpu_account_take_system(struct cpu_account *account, uint64_t period);

struct cpu_settlement {
    uint64_t last_sample; /* Held back from the latest samples, to smooth their weights. */
    uint64_t unsampled;
};

/*
 * Closes an account. Chance leaves some accounts above zero and others below, so a rest of up to `noise`
 * periods goes to `carry`, which all of a run's accounts share, and cancels out there.
 */
struct cpu_settlement cpu_account_settle(struct cpu_account *account, uint64_t period, bool has_last_sample,
                                         uint64_t noise, int64_t *carry);
