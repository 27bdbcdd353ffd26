/* One process's Mono runtime, if it has one. */
#pragma once

#include "runtime/perf_map/perf_map.h"

struct mono;

struct mono *mono_create(struct space *space, const struct runtime_options *options,
                         struct perf_map *perf_map);
void mono_destroy(struct mono *mono);

/* The file that holds the runtime; NULL while none has been seen. */
const struct module *mono_module(const struct mono *mono);

/* As the members of struct code_source. */
void mono_begin_walk(struct mono *mono, uint64_t sample_time);
bool mono_find_code(struct mono *mono, const struct region *region, uint64_t address,
                    struct managed_code *code);
bool mono_find_rule(struct mono *mono, const struct region *region, const struct managed_code *code,
                    const struct code_query *query, struct frame_rule *rule);

void mono_read_counters(struct mono *mono, runtime_counter_callback *callback, void *context);
/* For the caller to free; NULL where there is nothing to mend. */
char *mono_advice(const struct mono *mono);
