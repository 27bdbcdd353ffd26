#include "cmd/output/mono_stats.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

enum { CLASSES_SHOWN = 25, GROWING_CLASSES_SHOWN = 5 };

static const struct {
    const char *counter, *label;
} headlines[] = {
    {MONO_COUNTER_JIT_METHODS, "methods compiled by the JIT"},
    {MONO_COUNTER_AOT_METHODS, "methods loaded from AOT"},
    {MONO_COUNTER_JIT_TIME, "JIT time"},
    {MONO_COUNTER_MINOR_COUNT, "minor collections"},
    {MONO_COUNTER_MINOR_TIME, "minor GC time"},
    {MONO_COUNTER_MAJOR_COUNT, "major collections"},
    {MONO_COUNTER_MAJOR_TIME, "major GC time"},
};

/* Names come from the target. */
static const char *printable(struct text *text, const char *name)
{
    text_truncate(text, 0);
    text_append_printable(text, name, strlen(name));
    return text_string(text);
}

static void print_pools(const struct mono_stats *stats)
{
    printf("\n%-22s %9s %9s        %s\n", "Full-AOT pools", "used", "limit", "raised by");
    for (unsigned type = 0; type < AOT_POOL_COUNT; type++) {
        const struct mono_pool *pool = &stats->pools[type];
        printf("  %u %-18s %9" PRIu32 " %9" PRIu32 " %4.0f%%  --aot=full,%s=N\n", type, aot_pool_kind(type),
               pool->used, pool->limit, pool->limit ? floor(100.0 * pool->used / pool->limit) : 0,
               aot_pool_option(type));
    }
}

static struct class_count sum_of(const class_count_vector *heap, size_t first)
{
    struct class_count sum = {0};
    for (size_t i = first; i < heap->count; i++) {
        sum.objects += heap->items[i].objects;
        sum.bytes += heap->items[i].bytes;
    }
    return sum;
}

static void print_class(struct class_count count, const char *name)
{
    printf("  %14" PRIu64 " %12" PRIu64 "  %s\n", count.bytes, count.objects, name);
}

static void print_heap(const class_count_vector *heap)
{
    AUTO_TEXT name = {0};
    printf("\nHeap, with garbage that is not yet collected\n  %14s %12s  %s\n", "bytes occupied", "objects",
           "class");
    for (size_t i = 0; i < MIN(heap->count, CLASSES_SHOWN); i++)
        print_class(heap->items[i], printable(&name, heap->items[i].name));
    if (heap->count > CLASSES_SHOWN)
        print_class(sum_of(heap, CLASSES_SHOWN), "(the other classes, which --json lists)");
    print_class(sum_of(heap, 0), "(all)");
}

void mono_stats_print_report(const struct mono_stats *stats)
{
    AUTO_TEXT name = {0};
    puts("Runtime");
    for (size_t i = 0; i < ARRAY_SIZE(headlines); i++) {
        const struct mono_value *value = mono_stats_find(stats, headlines[i].counter);
        if (value && value->is_time)
            printf("  %-28s %10.2f ms\n", headlines[i].label, value->real);
        else if (value)
            printf("  %-28s %10" PRId64 "\n", headlines[i].label, value->integer);
    }
    if (stats->trampolines.count)
        puts("\nTrampolines");
    vector_for_each (entry, &stats->trampolines)
        printf("  %-28s %10" PRIu64 "\n", printable(&name, entry->type), entry->count);
    if (stats->has_pools)
        print_pools(stats);
    if (stats->heap.count)
        print_heap(&stats->heap);
}

static uint64_t count_of(const struct mono_stats *stats, const char *type)
{
    vector_for_each (entry, &stats->trampolines)
        if (strcmp(entry->type, type) == 0)
            return entry->count;
    return 0;
}

static void append_trampoline_growth(struct text *line, const struct mono_stats *before,
                                     const struct mono_stats *after)
{
    AUTO_TEXT name = {0};
    size_t length = line->length;
    vector_for_each (entry, &after->trampolines) {
        int64_t growth = (int64_t)(entry->count - count_of(before, entry->type));
        if (growth)
            text_printf(line, "%s%s %+" PRId64,
                        line->length > length ? ", " : "trampolines: ", printable(&name, entry->type),
                        growth);
    }
    if (line->length == length)
        text_append(line, "no new trampolines");
    for (unsigned type = 0; after->has_pools && type < AOT_POOL_COUNT; type++) {
        const struct mono_pool *pool = &after->pools[type];
        if (pool->used != before->pools[type].used)
            text_printf(line, "; pool %u %+" PRId64 " (%" PRIu32 " of %" PRIu32 ")", type,
                        (int64_t)pool->used - before->pools[type].used, pool->used, pool->limit);
    }
}

static int compare_growth(const void *left, const void *right)
{
    return COMPARE(((const struct class_count *)right)->bytes, ((const struct class_count *)left)->bytes);
}

static void print_heap_growth(const class_count_vector *before, const class_count_vector *after)
{
    /* One monitor keeps each name once. */
    struct map old_counts = {0};
    vector_for_each (count, before)
        map_put_pointer(&old_counts, (uintptr_t)count->name, count);
    class_count_vector growth = {0};
    vector_for_each (count, after) {
        const struct class_count *found = map_get_pointer(&old_counts, (uintptr_t)count->name);
        struct class_count old = found ? *found : (struct class_count){0};
        if (count->bytes > old.bytes)
            vector_push(&growth, {.name = count->name,
                                  .objects = count->objects - old.objects,
                                  .bytes = count->bytes - old.bytes});
    }
    vector_sort(&growth, compare_growth);
    AUTO_TEXT name = {0};
    for (size_t i = 0; i < MIN(growth.count, GROWING_CLASSES_SHOWN); i++)
        printf("%12s%+" PRId64 " bytes occupied, %+" PRId64 " objects: %s\n", "",
               (int64_t)growth.items[i].bytes, (int64_t)growth.items[i].objects,
               printable(&name, growth.items[i].name));
    vector_deinit(&growth);
    map_deinit(&old_counts);
}

void mono_stats_print_growth(const struct mono_stats *before, const struct mono_stats *after, uint64_t time)
{
    AUTO_TEXT line = {0};
    append_trampoline_growth(&line, before, after);
    for (size_t i = 0; i < ARRAY_SIZE(headlines); i++) {
        const struct mono_value *old = mono_stats_find(before, headlines[i].counter);
        const struct mono_value *value = mono_stats_find(after, headlines[i].counter);
        double growth = value ? value->real - (old ? old->real : 0) : 0;
        if (value && growth != 0)
            text_printf(&line, value->is_time ? "; %s %+.2f ms" : "; %s %+.0f", headlines[i].label, growth);
    }
    printf("%8.2f s  %s\n", (double)time / SECOND, line.data);
    if (before->heap.count)
        print_heap_growth(&before->heap, &after->heap);
}

static json_t *pools_as_json(const struct mono_stats *stats)
{
    json_t *pools = json_array();
    for (unsigned type = 0; stats->has_pools && type < AOT_POOL_COUNT; type++)
        json_array_append_new(pools,
                              json_pack("{si ss sI sI}", "type", (int)type, "option", aot_pool_option(type),
                                        "used", (json_int_t)stats->pools[type].used, "limit",
                                        (json_int_t)stats->pools[type].limit));
    return pools;
}

static json_t *heap_as_json(const class_count_vector *heap)
{
    AUTO_TEXT name = {0};
    json_t *classes = json_array();
    vector_for_each (count, heap)
        json_array_append_new(classes,
                              json_pack("{ss sI sI}", "class", printable(&name, count->name), "objects",
                                        (json_int_t)count->objects, "bytes", (json_int_t)count->bytes));
    return classes;
}

void mono_stats_print_json(const struct mono_stats *stats, bool on_one_line)
{
    AUTO_TEXT name = {0};
    json_t *counters = json_object(), *trampolines = json_object();
    vector_for_each (value, &stats->counters)
        if (isfinite(value->real))
            json_object_set_new(counters, printable(&name, value->name),
                                value->is_real ? json_real(value->real) : json_integer(value->integer));
    vector_for_each (entry, &stats->trampolines)
        json_object_set_new(trampolines, printable(&name, entry->type),
                            json_integer((json_int_t)entry->count));
    json_t *json = json_pack("{so so so}", "counters", counters, "trampolines", trampolines, "aot_pools",
                             pools_as_json(stats));
    if (stats->heap.count)
        json_object_set_new(json, "heap", heap_as_json(&stats->heap));
    json_dumpf(json, stdout, JSON_INDENT(on_one_line ? 0 : 2) | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(json);
}
