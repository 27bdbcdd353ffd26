/* Each thread's samples in time order, for the viewers that draw a timeline. */
#pragma once

#include "format/report.h"

/* One sample, or several alike. Within a run of like samples, times are evenly spaced. */
struct moment {
    uint64_t time, weight;
    uint32_t node; /* In the tree. */
    uint8_t state, activity;
};

struct lane {
    uint32_t node, thread;
    /* As in the profile, but never 0: a viewer needs ids, and folded text has none. */
    int32_t pid, id;
    VECTOR(struct moment) moments;
    VECTOR(const struct stall *) stalls;
};

struct lanes {
    struct call_tree tree;   /* A lane's node is at depth 1. */
    VECTOR(struct lane) all; /* Heaviest first. */
    uint64_t period;         /* 0 for events. Folded text is laid out at 1 ms a sample. */
    uint64_t end;
};

void lanes_init(struct lanes *lanes, const struct report *report, struct label_style style);
void lanes_deinit(struct lanes *lanes);
/* For each thread, 1 + the place of its node among the root's children, or 0; for the caller to free. */
uint32_t *place_threads(const struct call_tree *tree);
