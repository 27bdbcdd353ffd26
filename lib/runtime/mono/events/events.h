/* Where Mono throws, allocates, compiles, collects and makes trampolines, and what each hit there is about.
 */
#pragma once

#include "runtime/mono/jit/sources.h"
#include "runtime/mono/stats/counters.h"

struct mono_events;

extern const struct event_kind mono_event_kinds[];

/* The sources must outlast it. */
struct mono_events *mono_events_create(struct mono_sources *sources);
void mono_events_destroy(struct mono_events *events);

/* As the members of struct runtime_ops. */
struct error *mono_events_find_sites(struct mono_events *events, const struct event_kind *kind,
                                     struct event_sites *sites);
uint64_t mono_events_describe(struct mono_events *events, const struct sampled_thread *thread,
                              const struct event_site *site, struct text *subject);
/* Until then, the table of code may be too empty to check. */
bool mono_events_has_run_code(struct mono_events *events);
/* Call often: an object is where it was thrown only if no collection has run since. */
void mono_events_poll(struct mono_events *events);
