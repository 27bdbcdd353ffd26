/* A live Mono's counters, trampolines and AOT pools, read with no code run in it. */
#pragma once

#include "runtime/mono/heap/histogram.h"
#include "runtime/mono/stats/counters.h"
#include "runtime/mono/stats/trampolines.h"

struct mono_value {
    const char *name; /* Lasts as long as the monitor. */
    int64_t integer;
    double real; /* For a time, in milliseconds. */
    bool is_real, is_time;
};

struct mono_pool {
    uint32_t used, limit;
};

/* The last that could be read of each part, so that it outlasts the process. */
struct mono_stats {
    VECTOR(struct mono_value) counters;
    trampoline_count_vector trampolines;
    struct mono_pool pools[AOT_POOL_COUNT];
    bool has_pools;
    class_count_vector heap; /* Empty until it has been counted. The names last as long as the monitor. */
};

struct mono_monitor;

struct mono_monitor *mono_monitor_create(struct space *space, struct warnings *warnings);
void mono_monitor_destroy(struct mono_monitor *monitor);

/* Counting trampolines takes time: the first count, on a slow board, longer than a short program lives. */
enum trampoline_need { TRAMPOLINES_NOT_NEEDED, TRAMPOLINES_NOW_AND_THEN, TRAMPOLINES_NOW };

/* Reads what has changed. False where the process has no Mono that has started, or no longer has. */
bool mono_monitor_poll(struct mono_monitor *monitor, enum trampoline_need need);
/* Call after a poll that has succeeded. */
struct error *mono_monitor_count_heap(struct mono_monitor *monitor);
/* NULL until a poll has succeeded. */
const struct mono_stats *mono_monitor_stats(const struct mono_monitor *monitor);
/* Whether any poll has seen the runtime's file mapped. */
bool mono_monitor_saw_runtime(const struct mono_monitor *monitor);

/* NULL where there is none of that name. */
const struct mono_value *mono_stats_find(const struct mono_stats *stats, const char *name);
/* `copy` starts as {0}, or as an earlier copy. */
void mono_stats_copy(struct mono_stats *copy, const struct mono_stats *stats);
void mono_stats_deinit(struct mono_stats *stats);
