/*
 * --focus, --hide, --only and --names: gives each stack a filtered one in the same profile. Only --focus
 * drops samples. It looks at the whole stack, so it can find a frame that the others drop.
 */
#pragma once

#include "analysis/filter_origin.h"

enum kept_code { KEEP_ALL, KEEP_MANAGED, KEEP_MINE };

struct filter_options {
    /* Extended regular expressions, of which any may match a name; NULL-terminated, or NULL. */
    const char *const *focus, *const *hide;
    enum kept_code kept_code;
    bool short_names;
    module_test *is_runtime_module; /* Or NULL. */
};

struct stack_filter;

/* Gives NULL where the options ask for nothing. A bad expression is a usage error. */
struct error *stack_filter_create(struct profile *profile, const struct filter_options *options,
                                  struct stack_filter **created);
void stack_filter_destroy(struct stack_filter *filter);
/* Changes the sample's stack, and returns whether the sample stays. The filter may be NULL. */
bool stack_filter_apply(struct stack_filter *filter, struct sample *sample);
