#include "runtime/runtime.h"

#include "base/alloc.h"
#include "base/util.h"
#include "runtime/perf_map/perf_map.h"

struct runtimes {
    struct code_source source;
    struct perf_map *perf_map;
};

static void begin_walk(struct code_source *source, uint64_t sample_time)
{
    perf_map_begin_walk(CONTAINER_OF(source, struct runtimes, source)->perf_map, sample_time);
}

static bool find_code(struct code_source *source, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    return perf_map_find_code(CONTAINER_OF(source, struct runtimes, source)->perf_map, region, address, code);
}

static bool find_rule(struct code_source *source, const struct region *region,
                      const struct managed_code *code, const struct code_query *query,
                      struct frame_rule *rule)
{
    (void)source, (void)region, (void)code, (void)query, (void)rule;
    return false;
}

static bool recover(struct code_source *source, struct memory *stack, struct registers *registers)
{
    (void)source, (void)stack, (void)registers;
    return false;
}

struct runtimes *runtimes_create(struct space *space, const struct runtime_options *options)
{
    struct runtimes *runtimes = xcalloc(1, sizeof *runtimes);
    runtimes->source = (struct code_source){begin_walk, find_code, find_rule, recover};
    runtimes->perf_map = perf_map_create(space, options);
    return runtimes;
}

void runtimes_destroy(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    perf_map_destroy(runtimes->perf_map);
    free(runtimes);
}

struct code_source *runtimes_code_source(struct runtimes *runtimes)
{
    return &runtimes->source;
}

void runtimes_read_counters(struct runtimes *runtimes, runtime_counter_callback *callback, void *context)
{
    (void)runtimes, (void)callback, (void)context;
}

char *runtimes_advice(struct runtimes *runtimes)
{
    return perf_map_advice(runtimes->perf_map);
}

void runtime_launch_environment(const struct runtime_options *options, environment_vector *variables)
{
    if (options->set_launch_flags)
        perf_map_launch_environment(variables);
}
