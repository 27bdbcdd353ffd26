/*
 * Stacks share their callers in a recording and are spelt out in most formats, so a tiny file can stand for
 * terabytes. Each writer works out its size first, in time that follows the profile's tables.
 */
#pragma once

#include "profile/profile.h"

#define MAX_OUTPUT_SIZE UINT64_C(1000000000)

/* A limit of 0 is none. The size is a double, since it may be the product of two large counts. */
struct error *check_output_size(double size, uint64_t limit);
/* Whether labels can be made at all: frames and threads share their names too. */
struct error *check_label_size(const struct profile *profile, uint64_t limit);
