/* Prints what the stall finder reports as it comes: as text, as one JSON document, or as lines of JSON. */
#pragma once

#include <jansson.h>

#include "analysis/stalls/finder.h"

enum stall_style { STALLS_AS_TEXT, STALLS_AS_JSON, STALLS_AS_JSON_LINES };

struct stall_printer {
    const struct profile *profile;
    enum stall_style style;
    bool quiet, idle_was_given;
    const char *recording;  /* For the command that shows a stall; or NULL. */
    struct map idle_stacks; /* By thread. */
    uint64_t count, total_time, longest, standstill_count;
    size_t threads_with_idle_wait, threads_without;
    json_t *ending; /* The document's other keys, which follow its stalls; or NULL. */
};

void stall_printer_deinit(struct stall_printer *printer);
void stall_printer_stall(struct stall_printer *printer, const struct stall *stall, bool goes_on);
void stall_printer_idle_wait(struct stall_printer *printer, uint32_t thread, uint32_t stack);
void stall_printer_deadlock(struct stall_printer *printer, uint64_t start, const struct deadlock *deadlock);
void stall_printer_exhausted_pool(struct stall_printer *printer, uint64_t start,
                                  const thread_group_vector *workers);
void stall_printer_turns(struct stall_printer *printer, const struct turn_summary *turns);
void stall_printer_saved(struct stall_printer *printer, const char *path);
void stall_printer_finish(struct stall_printer *printer, uint64_t over);
