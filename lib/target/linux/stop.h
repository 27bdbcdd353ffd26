/* The one place where a thread is held for a sample. */
#pragma once

#include "target/linux/watch.h"

struct stop {
    struct stopped_thread thread;
    uint64_t time;
    unsigned count;
    const struct capture
        *wait;       /* Of the thread while it was blocked, whose call the walk gets too; or NULL. */
    bool was_prompt; /* The thread was on a core. */
    /* Whether the place where it stopped is of use; or NULL. */
    bool (*accepts)(struct linux_target *target, struct thread *thread, struct stop *stop);
    const struct blocked_thread *blocked; /* For `accepts`, as is the next. */
    enum cpu_place place;
    bool is_deep;
    uint64_t copy_time; /* How long the thread was held after it had stopped. */
};

/* Does what may be slow, so that the stop can follow the check of whether it is safe at once. */
bool stop_prepare(struct linux_target *target, struct thread *thread);
/* Stops it, and again where its stack calls for a larger copy. True where the last walk can be counted. */
bool stop_and_walk(struct linux_target *target, struct thread *thread, struct stop *stop);
