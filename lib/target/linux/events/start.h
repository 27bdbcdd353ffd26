/*
 * Holds a launched command as it starts, so that breakpoints are set before the code that they are in can
 * run. It is stopped at its exec and at its system calls. Were we to die, the kernel would just let it go.
 */
#pragma once

#include "target/target.h"

struct start_watcher {
    /* Called at each stop. `is_loading`: the dynamic loader is still at work. Returns whether to hold on. */
    bool (*at_stop)(struct start_watcher *self, int32_t pid, bool is_loading);
};

/* Returns once the command is let go. */
struct error *start_held(const struct launch *launch, struct start_watcher *watcher, int32_t *pid);
