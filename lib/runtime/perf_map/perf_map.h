/* Bounds and names of JIT code from /tmp/perf-PID.map or a jitdump, which many runtimes can write. */
#pragma once

#include "runtime/runtime.h"

struct perf_map;

/* Cheap: the file is looked for as walks begin. */
struct perf_map *perf_map_create(struct space *space, const struct runtime_options *options);
/* Also removes the files that our launch flags alone caused. */
void perf_map_destroy(struct perf_map *map);
/* Tells that a launch flag of a runtime's alone caused this process's map. */
void perf_map_remove_at_end(struct perf_map *map);

/* Tells that a runtime reads the map itself, since it knows better which entries are out of date. */
void perf_map_claim(struct perf_map *map);
/* False once the map proves to be written by another runtime in the process. */
bool perf_map_is_claimed(const struct perf_map *map);

/* As the members of struct code_source. */
void perf_map_begin_walk(struct perf_map *map, uint64_t sample_time);
bool perf_map_find_code(struct perf_map *map, const struct region *region, uint64_t address,
                        struct managed_code *code);

/* Only code from a jitdump can have rules and lines, and only such code may be expanded. */
bool perf_map_has_details(uint64_t identity);
bool perf_map_find_rule(struct perf_map *map, uint64_t identity, const struct code_query *query,
                        struct frame_rule *rule);
enum expansion perf_map_expand(struct perf_map *map, uint64_t identity, const struct unwound_frame *frame,
                               managed_frame_vector *frames);

/* The switch that would give a map to this process's runtime, for the caller to free; or NULL.
 */
char *perf_map_advice(struct perf_map *map);
/* Appends the variables that switch the map on for the runtimes that need it, keeping the user's own
 * settings. */
void perf_map_launch_environment(const struct runtime_options *options, environment_vector *variables);
