/* Prints stalls as they come, as text or as one JSON document. */
#pragma once

#include "analysis/stalls/finder.h"

struct stall_printer {
    struct stall_listener listener;
    const struct profile *profile;
    bool json, quiet;
    bool idle_was_given;
    const char *recording;  /* For the command that shows a stall; or NULL. */
    struct map idle_stacks; /* By thread. */
    uint64_t count, total_time, longest;
    size_t threads_with_idle_wait, threads_without;
};

void stall_printer_init(struct stall_printer *printer, const struct profile *profile);
void stall_printer_deinit(struct stall_printer *printer);
void stall_printer_finish(struct stall_printer *printer, uint64_t over);
