#include "runtime/perf_map/perf_map.h"

#include "base/alloc.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct perf_map {
    struct space *space;
};

struct perf_map *perf_map_create(struct space *space, const struct runtime_options *options)
{
    return xcalloc(1, sizeof(struct perf_map));
}

void perf_map_destroy(struct perf_map *map)
{
    free(map);
}

void perf_map_remove_at_end(struct perf_map *map)
{
}

void perf_map_begin_walk(struct perf_map *map, uint64_t sample_time)
{
}

bool perf_map_find_code(struct perf_map *map, const struct region *region, uint64_t address,
                        struct managed_code *code)
{
    return false;
}

char *perf_map_advice(struct perf_map *map)
{
    return NULL;
}

void perf_map_launch_environment(environment_vector *variables)
{
}
