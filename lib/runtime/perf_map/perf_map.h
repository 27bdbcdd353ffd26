/* Bounds and names of JIT code from /tmp/perf-PID.map, which Node, .NET, the JVM and `mono --jitmap` write.
 */
#pragma once

#include "runtime/runtime.h"

struct perf_map;

/* Cheap: the file is looked for as walks begin. */
struct perf_map *perf_map_create(struct space *space, const struct runtime_options *options);
/* Also removes the files that our launch flags alone caused. */
void perf_map_destroy(struct perf_map *map);
/* Tells that a launch flag of the caller's, such as --jitmap, alone caused this process's map. */
void perf_map_remove_at_end(struct perf_map *map);

/* As the members of struct code_source. A perf map has no rules: those come from code analysis. */
void perf_map_begin_walk(struct perf_map *map, uint64_t sample_time);
bool perf_map_find_code(struct perf_map *map, const struct region *region, uint64_t address,
                        struct managed_code *code);

/* The switch that would give a map to this process's runtime (Mono apart), for the caller to free; or NULL.
 */
char *perf_map_advice(struct perf_map *map);
/* Appends the variables that switch the map on for Node and .NET, keeping the user's own settings. */
void perf_map_launch_environment(environment_vector *variables);

/* Every identity from a perf map has this bit, so that it differs from those of other sources. */
#define PERF_MAP_IDENTITY_BIT (UINT64_C(1) << 62)
