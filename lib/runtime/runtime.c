#include "runtime/runtime.h"

#include "base/alloc.h"
#include "base/util.h"
#include "runtime/mono/faults.h"
#include "runtime/mono/launch.h"
#include "runtime/mono/mono.h"

struct runtimes {
    struct code_source source;
    struct space *space;
    struct perf_map *perf_map;
    struct mono *mono;
};

static void begin_walk(struct code_source *source, uint64_t sample_time)
{
    struct runtimes *runtimes = CONTAINER_OF(source, struct runtimes, source);
    perf_map_begin_walk(runtimes->perf_map, sample_time);
    mono_begin_walk(runtimes->mono, sample_time);
    source->runtime = mono_module(runtimes->mono);
}

static bool find_code(struct code_source *source, const struct region *region, uint64_t address,
                      struct managed_code *code)
{
    struct runtimes *runtimes = CONTAINER_OF(source, struct runtimes, source);
    if (mono_find_code(runtimes->mono, region, address, code))
        return true;
    /* Mono's map lists none of its files, and may list code that its tables know to be freed. */
    return !mono_module(runtimes->mono) && perf_map_find_code(runtimes->perf_map, region, address, code);
}

static bool find_rule(struct code_source *source, const struct region *region,
                      const struct managed_code *code, const struct code_query *query,
                      struct frame_rule *rule)
{
    struct runtimes *runtimes = CONTAINER_OF(source, struct runtimes, source);
    return !(code->identity & PERF_MAP_IDENTITY_BIT) &&
           mono_find_rule(runtimes->mono, region, code, query, rule);
}

static bool recover(struct code_source *source, const struct registers *frame, bool is_stray,
                    struct memory *stack, struct registers *caller)
{
    return mono_recover_fault(CONTAINER_OF(source, struct runtimes, source)->space, frame, is_stray, stack,
                              caller);
}

struct runtimes *runtimes_create(struct space *space, const struct runtime_options *options)
{
    struct runtimes *runtimes = xcalloc(1, sizeof *runtimes);
    runtimes->source = (struct code_source){begin_walk, find_code, find_rule, recover};
    runtimes->space = space;
    runtimes->perf_map = perf_map_create(space, options);
    runtimes->mono = mono_create(space, options, runtimes->perf_map);
    return runtimes;
}

void runtimes_destroy(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    mono_destroy(runtimes->mono);
    perf_map_destroy(runtimes->perf_map);
    free(runtimes);
}

struct code_source *runtimes_code_source(struct runtimes *runtimes)
{
    return &runtimes->source;
}

void runtimes_read_counters(struct runtimes *runtimes, runtime_counter_callback *callback, void *context)
{
    mono_read_counters(runtimes->mono, callback, context);
}

char *runtimes_advice(struct runtimes *runtimes)
{
    return mono_module(runtimes->mono) ? mono_advice(runtimes->mono) : perf_map_advice(runtimes->perf_map);
}

void runtime_launch_environment(const struct runtime_options *options, environment_vector *variables)
{
    mono_launch_environment(options, variables);
    if (options->set_launch_flags)
        perf_map_launch_environment(variables);
}
