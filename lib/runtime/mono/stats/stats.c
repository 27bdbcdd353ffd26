#include "runtime/mono/stats/stats.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"

/* A count is followed by a rest this many times as long. */
enum { REST_FACTOR = 20 };
enum { HEAP_ATTEMPTS = 3 };
/* A launched runtime is checked while it may be starting or shutting down, so a mismatch counts only once it
 * has lasted.
 */
#define START_TIME (500 * MILLISECOND)
#define SEARCH_INTERVAL (2 * MILLISECOND)

struct mono_monitor {
    struct space *space;
    struct warnings *warnings;
    struct mono_binary binary;
    struct map examined;
    struct mono_counters counters;
    struct mono_reader reader;
    struct aot_pools pools;
    struct error *layout_mismatch; /* Why the tables cannot be read. */
    bool has_layout, has_tables, has_given_up, has_polled, saw_runtime;
    uint64_t first_mismatch, next_search, next_count, counted_state;
    int64_t methods_at_search;
    struct string_table class_names;
    struct mono_stats stats;
};

struct mono_monitor *mono_monitor_create(struct space *space, struct warnings *warnings)
{
    struct process *process = space_process(space);
    struct mono_monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->space = space;
    monitor->warnings = warnings;
    mono_reader_init(&monitor->reader, process->arch, &process->memory);
    return monitor;
}

void mono_monitor_destroy(struct mono_monitor *monitor)
{
    if (!monitor)
        return;
    error_destroy(monitor->layout_mismatch);
    map_deinit(&monitor->examined);
    mono_counters_deinit(&monitor->counters);
    mono_reader_deinit(&monitor->reader);
    mono_stats_deinit(&monitor->stats);
    string_table_deinit(&monitor->class_names);
    free(monitor);
}

static bool find_runtime(struct mono_monitor *monitor)
{
    uint64_t started = process_now(space_process(monitor->space));
    if (monitor->binary.module || started < monitor->next_search)
        return monitor->binary.module;
    space_refresh(monitor->space);
    if (!mono_binary_find(monitor->space, true, &monitor->examined, &monitor->binary)) {
        monitor->next_search = process_now(space_process(monitor->space)) + SEARCH_INTERVAL;
        return false;
    }
    monitor->saw_runtime = true;
    mono_counters_locate(&monitor->counters, &monitor->binary);
    monitor->layout_mismatch = mono_layout_derive(&monitor->binary, &monitor->reader.layout);
    monitor->has_layout = !monitor->layout_mismatch;
    return true;
}

static struct mono_value read_value(const struct mono_counter *counter, struct remote *remote)
{
    struct mono_value value = {.name = counter->name,
                               .integer = mono_counter_read(counter, remote),
                               .is_real = counter->is_real || counter->is_time,
                               .is_time = counter->is_time};
    value.real = (double)value.integer;
    if (counter->is_real)
        memcpy(&value.real, &value.integer, sizeof value.real);
    if (counter->is_time)
        value.real /= 10000;
    return value;
}

static bool read_counters(struct mono_monitor *monitor)
{
    struct remote *remote = &monitor->reader.remote;
    remote_refresh(remote);
    mono_counters_update(&monitor->counters, remote);
    size_t count = monitor->counters.list.count;
    if (!count)
        return false;
    AUTO_FREE struct mono_value *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = read_value(&monitor->counters.list.items[i], remote);
    if (remote->failed)
        return false;
    vector_reserve(&monitor->stats.counters, count);
    memcpy(monitor->stats.counters.items, values, count * sizeof *values);
    monitor->stats.counters.count = count;
    return true;
}

static bool has_run_code(const struct mono_stats *stats)
{
    const struct mono_value *compiled = mono_stats_find(stats, "Compiled methods");
    const struct mono_value *loaded = mono_stats_find(stats, MONO_COUNTER_AOT_METHODS);
    return (compiled && compiled->integer) || (loaded && loaded->integer);
}

static bool find_tables(struct mono_monitor *monitor)
{
    if (monitor->has_tables || monitor->has_given_up)
        return monitor->has_tables;
    if (monitor->has_layout) {
        if (!mono_reader_is_running(&monitor->reader) || !has_run_code(&monitor->stats))
            return false;
        error_destroy(monitor->layout_mismatch);
        monitor->layout_mismatch = mono_reader_validate(&monitor->reader);
        monitor->has_tables = !monitor->layout_mismatch;
    }
    if (monitor->layout_mismatch && !monitor->first_mismatch)
        monitor->first_mismatch = process_now(space_process(monitor->space));
    if (monitor->layout_mismatch &&
        (!monitor->has_layout || !monitor->binary.process->launched ||
         process_now(space_process(monitor->space)) - monitor->first_mismatch > START_TIME)) {
        monitor->has_given_up = true;
        warnings_add(monitor->warnings, "cannot count this Mono's trampolines: %s",
                     monitor->layout_mismatch->message);
    }
    return monitor->has_tables;
}

/* An image that brings pools brings methods too, so the search waits for more of those. */
static bool find_pools(struct mono_monitor *monitor)
{
    const struct mono_value *loaded = mono_stats_find(&monitor->stats, MONO_COUNTER_AOT_METHODS);
    if (monitor->pools.used || !loaded || loaded->integer == monitor->methods_at_search ||
        process_now(space_process(monitor->space)) < monitor->next_search)
        return monitor->pools.used;
    uint64_t started = process_now(space_process(monitor->space));
    struct aot_pools pools;
    remote_refresh(&monitor->reader.remote);
    if (aot_pools_locate(&monitor->reader.tables, &pools))
        monitor->pools = pools;
    monitor->methods_at_search = loaded->integer;
    monitor->next_search = process_now(space_process(monitor->space)) +
                           (process_now(space_process(monitor->space)) - started) * REST_FACTOR;
    return monitor->pools.used;
}

static void read_pools(struct mono_monitor *monitor)
{
    struct remote *remote = &monitor->reader.remote;
    struct mono_pool pools[AOT_POOL_COUNT];
    bool is_sane = true;
    remote_refresh(remote);
    for (unsigned pool = 0; pool < AOT_POOL_COUNT; pool++) {
        pools[pool] =
            (struct mono_pool){.used = remote_u32(remote, monitor->pools.used + sizeof(uint32_t) * pool),
                               .limit = remote_u32(remote, monitor->pools.limits + sizeof(uint32_t) * pool)};
        is_sane &= pools[pool].used <= pools[pool].limit;
    }
    if (!is_sane || remote->failed)
        return;
    memcpy(monitor->stats.pools, pools, sizeof pools);
    monitor->stats.has_pools = true;
}

/* Changes whenever a trampoline may have been made or freed. */
static uint64_t trampoline_state(struct mono_monitor *monitor)
{
    static const char *const signs[] = {"Calls to trampolines", "JIT trampolines", "Compiled methods",
                                        MONO_COUNTER_AOT_METHODS, "Total code space allocated"};
    uint64_t state = jit_tables_root_count(&monitor->reader.tables);
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
        const struct mono_value *value = mono_stats_find(&monitor->stats, signs[i]);
        state = mix_bits(state + (value ? (uint64_t)value->integer : 0));
    }
    return state;
}

static void count_trampolines(struct mono_monitor *monitor)
{
    uint64_t started = process_now(space_process(monitor->space)), state = trampoline_state(monitor);
    space_refresh(monitor->space);
    trampoline_count_vector counts = {0};
    /* Shutting down frees the table first, and unmaps the code before it clears the root domain. */
    if (trampolines_count(&monitor->reader, monitor->space, monitor->stats.has_pools ? &monitor->pools : NULL,
                          &counts) &&
        mono_reader_is_running(&monitor->reader) && jit_tables_root_count(&monitor->reader.tables)) {
        vector_deinit(&monitor->stats.trampolines);
        monitor->stats.trampolines = counts;
        monitor->counted_state = state;
    } else {
        vector_deinit(&counts);
    }
    monitor->next_count = process_now(space_process(monitor->space)) +
                          (process_now(space_process(monitor->space)) - started) * REST_FACTOR;
}

bool mono_monitor_poll(struct mono_monitor *monitor, enum trampoline_need need)
{
    if (!find_runtime(monitor) || !read_counters(monitor))
        return false;
    monitor->has_polled = true;
    if (!find_tables(monitor))
        return true;
    if (need == TRAMPOLINES_NOW)
        monitor->next_search = 0;
    if (find_pools(monitor))
        read_pools(monitor);
    int attempts = need == TRAMPOLINES_NOW
                       ? 3
                       : need == TRAMPOLINES_NOW_AND_THEN &&
                             process_now(space_process(monitor->space)) >= monitor->next_count;
    while (attempts-- && monitor->counted_state != trampoline_state(monitor)) {
        count_trampolines(monitor);
        if (monitor->stats.has_pools)
            read_pools(monitor);
    }
    return true;
}

static int64_t count_collections(struct mono_monitor *monitor)
{
    struct remote *remote = &monitor->reader.remote;
    remote_refresh(remote);
    return mono_counter_read(mono_counters_find(&monitor->counters, MONO_COUNTER_MINOR_COUNT), remote) +
           mono_counter_read(mono_counters_find(&monitor->counters, MONO_COUNTER_MAJOR_COUNT), remote);
}

/* A collection moves objects from under the count, so it is repeated in the hope of a quiet moment. */
struct error *mono_monitor_count_heap(struct mono_monitor *monitor)
{
    if (!monitor->has_tables)
        return error_create("its tables cannot be read");
    struct error *error = NULL;
    for (int attempt = 0; attempt < HEAP_ATTEMPTS; attempt++) {
        error_destroy(error);
        int64_t collections = count_collections(monitor);
        class_count_vector counts = {0};
        error = heap_histogram_count(&monitor->binary, &monitor->reader, &monitor->class_names, &counts);
        if (error || !mono_reader_is_running(&monitor->reader)) {
            vector_deinit(&counts);
            continue;
        }
        vector_deinit(&monitor->stats.heap);
        monitor->stats.heap = counts;
        if (count_collections(monitor) == collections)
            break;
    }
    return error;
}

const struct mono_stats *mono_monitor_stats(const struct mono_monitor *monitor)
{
    return monitor->has_polled ? &monitor->stats : NULL;
}

bool mono_monitor_saw_runtime(const struct mono_monitor *monitor)
{
    return monitor->saw_runtime;
}

const struct mono_value *mono_stats_find(const struct mono_stats *stats, const char *name)
{
    vector_for_each (value, &stats->counters)
        if (strcmp(value->name, name) == 0)
            return value;
    return NULL;
}

void mono_stats_copy(struct mono_stats *copy, const struct mono_stats *stats)
{
    mono_stats_deinit(copy);
    vector_for_each (value, &stats->counters)
        vector_push(&copy->counters, *value);
    vector_for_each (count, &stats->trampolines)
        vector_push(&copy->trampolines, *count);
    vector_for_each (count, &stats->heap)
        vector_push(&copy->heap, *count);
    memcpy(copy->pools, stats->pools, sizeof copy->pools);
    copy->has_pools = stats->has_pools;
}

void mono_stats_deinit(struct mono_stats *stats)
{
    vector_deinit(&stats->counters);
    vector_deinit(&stats->trampolines);
    vector_deinit(&stats->heap);
}
