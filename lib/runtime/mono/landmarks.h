/*
 * A stripped runtime does not name the functions that compile and collect, so its profile could not tell that
 * time from the rest. Each of them is the only one to use some message, and is found by it.
 */
#pragma once

#include "runtime/mono/binary.h"

struct landmark {
    struct code_range function; /* In the process. */
    const char *name;
};

typedef VECTOR(struct landmark) landmark_vector;

/* Finds none where the binary has symbols of its own. */
void landmarks_find(const struct mono_binary *binary, landmark_vector *landmarks);
/* By its symbol, or among the landmarks. */
bool landmarks_find_function(const struct mono_binary *binary, const landmark_vector *landmarks,
                             const char *name, struct code_range *function);
/* Or NULL. */
const char *landmarks_name(const landmark_vector *landmarks, uint64_t address);
