/* A target that takes a stack at each event, by hardware breakpoint. It writes nothing into the process. */
#pragma once

#include "space/event_site.h"
#include "target/target.h"

struct event_listener {
    /*
     * Adds the sites that can be found by now. Asked again while they are not complete, and after an exec. An
     * error means that they never will be.
     */
    struct error *(*find_sites)(struct event_listener *self, struct process *process,
                                struct event_sites *sites);
    /* Called after the walk. Adds the event's subject to that stack. Returns its weight, which may be 0. */
    uint64_t (*describe)(struct event_listener *self, struct target_thread *thread, struct capture *capture,
                         const struct event_site *site);
    /* Why nothing was found. */
    struct error *(*explain_absence)(struct event_listener *self);
};

struct event_options {
    struct event_listener *listener;
    bool is_exact; /* Every event is watched, whatever it costs. */
};

/* Attaches where there is no launch. Where breakpoints cannot be had, the error says what would allow them.
 */
struct error *event_target_open(const struct target_options *options, const struct event_options *events,
                                int32_t pid, const struct launch *launch, struct target **result);
