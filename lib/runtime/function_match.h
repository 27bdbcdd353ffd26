/* A function or method whose name is, or comes near, one that the user gave. */
#pragma once

#include "base/vector.h"
#include <stdbool.h>

enum { MAX_NEAR_MATCHES = 100 };

struct function_match {
    uint64_t address;
    char *choice; /* What to type for just this one. */
    bool is_exact;
    bool is_indirect; /* It only returns the address of the real one. */
};

typedef VECTOR(struct function_match) function_match_vector;

void function_matches_deinit(function_match_vector *matches);
/* Whether `typed` is the whole name, or all of it but the parameters. */
bool function_name_fits(const char *name, const char *typed);
