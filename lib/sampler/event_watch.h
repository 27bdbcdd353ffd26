/* For `record -e`: finds where the event happens in each process, and what each hit is about. */
#pragma once

#include "sampler/collector.h"
#include "sampler/function_search.h"
#include "target/events.h"

struct event_watch {
    struct event_listener listener;
    struct collector *collector;
    const char *name;
    const struct event_kind *kind; /* NULL for a function's calls. */
    struct function_search functions;
    struct text near; /* Names that come close, for the message. */
};

void event_watch_init(struct event_watch *watch, struct collector *collector, const char *name);
void event_watch_deinit(struct event_watch *watch);
/* "bytes" or "count". */
const char *event_watch_unit(const struct event_watch *watch);
/* Why no site was found, in any process. */
struct error *event_watch_explain_absence(const struct event_watch *watch);
