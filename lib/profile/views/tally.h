/* A sink that sums weights by thread and stack. Its size follows the distinct stacks, not the run's length.
 */
#pragma once

#include "profile/profile.h"

struct tally_row {
    uint32_t thread, stack;
    uint64_t weight;
};

struct tally {
    struct profile_sink sink;
    VECTOR(struct tally_row) rows; /* In order of first appearance. */
    uint64_t total;
    struct map index;
};

void tally_init(struct tally *tally);
void tally_deinit(struct tally *tally);
/* Returns the row's index. */
uint32_t tally_add(struct tally *tally, uint32_t thread, uint32_t stack, uint64_t weight);
