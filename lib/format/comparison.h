/*
 * Two runs in one profile. By share, each run counts as a whole, so that its length drops out. By time, a
 * function that does the same work in both is unchanged, whatever happens around it.
 */
#pragma once

#include <stdio.h>

#include "format/report.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

struct compared_run {
    const char *name;
    struct profile_settings settings;
    struct report report; /* Of totals. */
};

struct comparison {
    struct compared_run runs[SIDE_COUNT];
    bool by_time;
};

/* What a weight of 1 in that run is worth: percentage points, milliseconds, or 1 where there are no times. */
double comparison_scale(const struct comparison *comparison, enum side side);
/* Of those values: "%", " ms" or nothing. */
const char *comparison_unit(const struct comparison *comparison);
/* Whether sampling alone would make the two weights differ this much more than once in twenty. */
bool comparison_is_noise(const struct comparison *comparison, const uint64_t weights[SIDE_COUNT]);
/* "Before: a.unspool: 990 samples in...", for the caller to free. */
char *comparison_describe_run(const struct comparison *comparison, enum side side);
/* Where shares mislead because the totals differ much, a sentence that says so, for the caller to free; or
 * NULL. */
char *comparison_advice(const struct comparison *comparison);

/* A call tree that has the stacks of both runs. */
struct compared_tree {
    struct call_tree tree;
    uint64_t *self[SIDE_COUNT], *total[SIDE_COUNT]; /* By node. */
};

void compared_tree_init(struct compared_tree *both, const struct comparison *comparison,
                        struct label_style style);
void compared_tree_deinit(struct compared_tree *both);

/* These fail as the writers of format.h do. */
struct error *write_difference_table(const struct comparison *comparison, FILE *stream);
/* "stack BEFORE AFTER", with the first counts scaled to be worth as much as the second. */
struct error *write_difference_folded(const struct comparison *comparison, FILE *stream);
struct error *write_difference_svg(const struct comparison *comparison, FILE *stream);
struct error *write_difference_html(const struct comparison *comparison, FILE *stream);
