/* Samples the target that the options name, for any command that works live. */
#pragma once

#include "cmd/options.h"
#include "profile/stack_compaction.h"

struct session_hooks {
    struct profile_sink *sink;
    /*
     * Called about 20 times a second, after the samples so far. May set `stop`. This and the sink run on the
     * main thread, and however slow they are, the target is not held. May be NULL.
     */
    struct error *(*idle)(struct session_hooks *self, bool *stop);
    /* Writes the result. Called once sampling has ended, before the summary. May be NULL. */
    struct error *(*finish)(struct session_hooks *self);
    /* Where this is set, stacks are swept out now and then, and it keeps those that it needs. */
    void (*keep_stacks)(struct session_hooks *self, struct stack_compaction *compaction);
    bool forgets_ended_threads; /* The sink copies what it needs, so the profile's rows can be reused. */
    unsigned skipped_periods;   /* `idle` may set it, to sample less often while nothing happens. */
    bool result_on_stdout;      /* So a launched command's stdout goes to stderr. */
    bool owns_terminal;         /* No progress line, and warnings wait until after `finish`. */
    bool snapshot;              /* One sample of every thread, and no summary. */
};

/*
 * Runs until the duration is over, the target ends, or SIGINT, SIGTERM or SIGHUP comes. Prints progress and
 * the summary, then waits for a launched command and gives its exit status.
 */
struct error *session_run(const struct options *options, struct profile *profile, struct session_hooks *hooks,
                          int *status);
