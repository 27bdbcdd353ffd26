/* The descendants of the process that is sampled. */
#pragma once

#include "target/darwin/task_watch.h"

struct children {
    VECTOR(struct task_watch *) watches;
    uint64_t began; /* When sampling did; since 1970, like a process's start time. */
    uint64_t next_search;
    struct map refusals; /* How many, for each process and program. */
    bool has_warned;
};

/* Finds new ones now and then, drops those that have ended, and updates the threads of the rest. */
void children_update(struct children *children, struct sampling *sampling, const struct process *root);
void children_deinit(struct children *children, struct sampling *sampling);
