/* The runtimes of one process, behind one face. Code that none of them knows is looked up in the perf map. */
#pragma once

#include "runtime/table.h"

struct runtimes;

/* Cheap: runtimes are looked for as the space changes. */
struct runtimes *runtimes_create(struct space *space, const struct runtime_options *options);
/* Called once the process has ended, or sampling has. Removes files that our launch flags alone caused. */
void runtimes_destroy(struct runtimes *runtimes);

struct code_source *runtimes_code_source(struct runtimes *runtimes);

/* How many have been found. */
size_t runtimes_count(const struct runtimes *runtimes);
/* Call before a capture. Returns whether a runtime needs a snapshot. */
bool runtimes_prepare(struct runtimes *runtimes);
/* Allocates nothing, and takes a bounded time. */
void runtimes_snapshot(struct runtimes *runtimes, const struct sampled_thread *thread);
/* The thread of the walks that follow. It must outlast them. */
void runtimes_set_thread(struct runtimes *runtimes, const struct sampled_thread *thread);

/* The runtime that made this code; NULL for native code, and for a perf map's. */
const struct runtime_ops *runtime_of_identity(uint64_t identity);
/* Whether runtimes_expand may have anything to say of this frame. */
bool runtimes_may_expand(const struct runtimes *runtimes, const struct unwound_frame *frame);
/* As runtime_ops.expand. Gives the runtime that answered. */
enum expansion runtimes_expand(struct runtimes *runtimes, size_t index, managed_frame_vector *frames,
                               const struct runtime_ops **answered);

bool runtimes_name_thread(struct runtimes *runtimes, int32_t id, struct text *name);
/* Returns the runtime to ask for the owner, or NULL where none knows what the thread waits for. */
struct runtime *runtimes_find_wait(struct runtimes *runtimes, struct lock_wait *wait);
void runtimes_read_counters(struct runtimes *runtimes, runtime_counter_callback *callback, void *context);
/* The first runtime that has this kind of event answers, then and for each hit. */
struct error *runtimes_find_event_sites(struct runtimes *runtimes, const char *kind,
                                        struct event_sites *sites);
uint64_t runtimes_describe_event(struct runtimes *runtimes, const char *kind,
                                 const struct sampled_thread *thread, const struct event_site *site,
                                 struct text *subject);
void runtimes_find_methods(struct runtimes *runtimes, const char *name, function_match_vector *matches);
/* What would give names to this process's nameless JIT code, for the caller to free; or NULL. */
char *runtimes_advice(struct runtimes *runtimes);
