/* Prints what `dump` has found. */
#pragma once

#include "analysis/thread_groups.h"

struct dump {
    const struct profile *profile;
    sample_vector threads;      /* One sample of each. */
    thread_group_vector groups; /* Empty without --group. */
    deadlock_vector deadlocks;
    thread_group_vector exhausted_pool;
};

void dump_print_text(const struct dump *dump);
void dump_print_json(const struct dump *dump);
