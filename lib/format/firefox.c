/*
 * The Firefox Profiler's processed format, in which each thread has its own tables, and each table is an
 * object of columns. The profiler upgrades older versions as it loads them, so this one stays readable.
 */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/lanes.h"
#include "format/shade.h"

enum { PROCESSED_VERSION = 54, GECKO_VERSION = 24, RESOURCE_LIBRARY = 1, PHASE_INTERVAL = 1 };
enum { NONE = -1, NODE_SIZE = 16, FRAME_SIZE = 100 };

enum category {
    CATEGORY_OTHER,
    CATEGORY_NATIVE,
    CATEGORY_MANAGED,
    CATEGORY_JIT,
    CATEGORY_GC,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
    CATEGORY_STALL,
    CATEGORY_COUNT
};

static const struct {
    const char *name, *colour;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_OTHER] = {.name = "Other", .colour = "grey"},
    [CATEGORY_NATIVE] = {.name = "Native", .colour = "yellow"},
    [CATEGORY_MANAGED] = {.name = "Managed", .colour = "green"},
    [CATEGORY_JIT] = {.name = "JIT compilation", .colour = "purple"},
    [CATEGORY_GC] = {.name = "GC", .colour = "magenta"},
    [CATEGORY_KERNEL] = {.name = "Kernel", .colour = "orange"},
    [CATEGORY_WAITING] = {.name = "Waiting", .colour = "lightblue"},
    [CATEGORY_STALL] = {.name = "Stall", .colour = "red"},
};

/* All members are int64_t, so that one function can write any column. NONE is written as null. */
struct stack_row {
    int64_t prefix, frame, category;
};
struct frame_row {
    int64_t function, line, category;
};
struct function_row {
    int64_t name, file, resource, is_managed;
};
struct resource_row {
    int64_t name, library;
};

struct thread_tables {
    struct string_table strings;
    VECTOR(struct stack_row) stacks;
    VECTOR(struct frame_row) frames;
    VECTOR(struct function_row) functions;
    VECTOR(struct resource_row) resources;
    struct map frame_index, function_index, resource_index; /* To a row + 1. */
};

struct exporter {
    const struct report *report;
    struct lanes lanes;
    uint32_t *stack_rows; /* By node. */
    FILE *stream;
};

static void thread_tables_deinit(struct thread_tables *tables)
{
    string_table_deinit(&tables->strings);
    vector_deinit(&tables->stacks);
    vector_deinit(&tables->frames);
    vector_deinit(&tables->functions);
    vector_deinit(&tables->resources);
    map_deinit(&tables->frame_index);
    map_deinit(&tables->function_index);
    map_deinit(&tables->resource_index);
}

/* Native code keeps the category of the compiler or collector that called it. */
static enum category category_of(const struct frame *frame, enum category caller)
{
    static const enum category by_kind[FRAME_KIND_COUNT] = {[FRAME_NATIVE] = CATEGORY_NATIVE,
                                                            [FRAME_MANAGED] = CATEGORY_MANAGED,
                                                            [FRAME_WAIT] = CATEGORY_WAITING,
                                                            [FRAME_KERNEL] = CATEGORY_KERNEL};
    if (frame->roles & (ROLE_JIT | ROLE_GC))
        return frame->roles & ROLE_JIT ? CATEGORY_JIT : CATEGORY_GC;
    bool inherits = frame->kind == FRAME_NATIVE && (caller == CATEGORY_JIT || caller == CATEGORY_GC);
    return inherits ? caller : by_kind[frame->kind];
}

static int64_t add_resource(struct thread_tables *tables, const struct profile *profile, uint32_t module)
{
    if (!module)
        return NONE;
    uint64_t *number = map_slot(&tables->resource_index, module);
    if (!*number) {
        vector_push(&tables->resources,
                    {.name = string_table_add(&tables->strings, profile_module_name(profile, module)),
                     .library = module - 1});
        *number = tables->resources.count;
    }
    return (int64_t)*number - 1;
}

static int64_t add_function(struct thread_tables *tables, const struct call_tree *tree, uint32_t node,
                            const struct frame *frame)
{
    uint32_t name = string_table_add(&tables->strings, call_tree_label(tree, node));
    int64_t file =
        frame->file ? (int64_t)string_table_add(&tables->strings, profile_string(tree->profile, frame->file))
                    : NONE;
    uint64_t *number =
        map_slot(&tables->function_index, (uint64_t)name << 32 | (frame->module ?: ~frame->file));
    if (!*number) {
        vector_push(&tables->functions, {.name = name,
                                         .file = file,
                                         .resource = add_resource(tables, tree->profile, frame->module),
                                         .is_managed = frame->kind == FRAME_MANAGED});
        *number = tables->functions.count;
    }
    struct function_row *row = &tables->functions.items[*number - 1];
    row->file = row->file == NONE ? file : row->file;
    return (int64_t)*number - 1;
}

/* The node's parent has its row already. A thread's own node stands for its samples with no frames. */
static void add_stack(const struct exporter *exporter, struct thread_tables *tables, uint32_t id)
{
    const struct call_tree *tree = &exporter->lanes.tree;
    const struct call_node *node = &tree->nodes.items[id];
    const struct frame *frame = call_tree_frame(tree, id) ?: &(const struct frame){.kind = FRAME_MARKER};
    int64_t prefix = node->depth > 2 ? (int64_t)exporter->stack_rows[node->parent] : NONE;
    bool has_caller = prefix != NONE && tables->stacks.count;
    enum category category = category_of(
        frame, has_caller ? (enum category)tables->stacks.items[prefix].category : CATEGORY_OTHER);
    uint64_t *number = map_slot(&tables->frame_index, (uint64_t)node->label << 8 | category);
    if (!*number) {
        vector_push(&tables->frames, {.function = add_function(tables, tree, id, frame),
                                      .line = frame->line ? (int64_t)frame->line : NONE,
                                      .category = category});
        *number = tables->frames.count;
    }
    exporter->stack_rows[id] = (uint32_t)tables->stacks.count;
    vector_push(&tables->stacks, {.prefix = prefix, .frame = (int64_t)*number - 1, .category = category});
}

static void put_numbers(FILE *stream, const char *name, const void *rows, size_t count, size_t row_size,
                        size_t offset, const char *none)
{
    fprintf(stream, ",\n\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        int64_t value = *(const int64_t *)(const void *)((const char *)rows + i * row_size + offset);
        fputs(i ? "," : "", stream);
        if (value == NONE)
            fputs(none, stream);
        else
            fprintf(stream, "%" PRId64, value);
    }
    putc(']', stream);
}

#define PUT_COLUMN(stream, name, table, member, none) \
    put_numbers(stream, name, (table)->items, (table)->count, sizeof *(table)->items, \
                offsetof(__typeof__(*(table)->items), member), none)

static void put_constant(FILE *stream, const char *name, size_t count, const char *value)
{
    fprintf(stream, ",\n\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", stream);
        fputs(value, stream);
    }
    putc(']', stream);
}

static void put_tables(const struct thread_tables *tables, FILE *stream)
{
    size_t count = tables->stacks.count;
    fprintf(stream, ",\n\"stackTable\":{\"length\":%zu", count);
    PUT_COLUMN(stream, "prefix", &tables->stacks, prefix, "null");
    PUT_COLUMN(stream, "frame", &tables->stacks, frame, "null");

    fprintf(stream, "},\n\"frameTable\":{\"length\":%zu", count = tables->frames.count);
    PUT_COLUMN(stream, "func", &tables->frames, function, "null");
    PUT_COLUMN(stream, "line", &tables->frames, line, "null");
    PUT_COLUMN(stream, "category", &tables->frames, category, "null");
    put_constant(stream, "subcategory", count, "0");
    put_constant(stream, "address", count, "-1");
    put_constant(stream, "inlineDepth", count, "0");
    put_constant(stream, "nativeSymbol", count, "null");
    put_constant(stream, "innerWindowID", count, "null");
    put_constant(stream, "column", count, "null");

    fprintf(stream, "},\n\"funcTable\":{\"length\":%zu,\"isJS\":[", count = tables->functions.count);
    /* The profiler's "JavaScript only" switch then shows managed code alone. */
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? "," : "", tables->functions.items[i].is_managed ? "true" : "false");
    putc(']', stream);
    PUT_COLUMN(stream, "name", &tables->functions, name, "null");
    PUT_COLUMN(stream, "fileName", &tables->functions, file, "null");
    PUT_COLUMN(stream, "resource", &tables->functions, resource, "-1");
    put_constant(stream, "relevantForJS", count, "false");
    put_constant(stream, "lineNumber", count, "null");
    put_constant(stream, "columnNumber", count, "null");

    fprintf(stream, "},\n\"resourceTable\":{\"length\":%zu", count = tables->resources.count);
    PUT_COLUMN(stream, "name", &tables->resources, name, "null");
    PUT_COLUMN(stream, "lib", &tables->resources, library, "null");
    put_constant(stream, "host", count, "null");
    put_constant(stream, "type", count, (const char[]){'0' + RESOURCE_LIBRARY, '\0'});

    fputs("},\n\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]"
          "},\n"
          "\"stringArray\":[\"\"",
          stream);
    for (uint32_t id = 1; id < string_table_count(&tables->strings); id++) {
        putc(',', stream);
        put_json_string(stream, string_table_get(&tables->strings, id));
    }
    putc(']', stream);
}

static double milliseconds(uint64_t time)
{
    return (double)time / MILLISECOND;
}

static void put_samples(const struct exporter *exporter, const struct lane *lane)
{
    const struct profile_settings *settings = &exporter->report->profile->settings;
    FILE *stream = exporter->stream;
    const struct moment *moments = lane->moments.items;
    fprintf(stream, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"%s\",\"stack\":[", lane->moments.count,
            strcmp(weight_noun(exporter->report->profile, settings), "byte") == 0 ? "bytes" : "samples");
    vector_for_each (moment, &lane->moments)
        fprintf(stream, "%s%u", moment > moments ? "," : "", exporter->stack_rows[moment->node]);
    fputs("],\n\"time\":[", stream);
    vector_for_each (moment, &lane->moments)
        fprintf(stream, "%s%.3f", moment > moments ? "," : "", milliseconds(moment->time));
    fputs("],\n\"weight\":[", stream);
    vector_for_each (moment, &lane->moments)
        fprintf(stream, "%s%" PRIu64, moment > moments ? "," : "", moment->weight);
    /* This gives the height of the thread's graph. */
    if (time_per_weight(settings)) {
        fputs("],\n\"threadCPUDelta\":[", stream);
        vector_for_each (moment, &lane->moments)
            fprintf(stream, "%s%.0f", moment > moments ? "," : "",
                    moment->state == THREAD_RUNNING
                        ? (double)moment->weight * (double)settings->period / MICROSECOND
                        : 0);
    }
    fputs("]}", stream);
}

static void put_markers(const struct exporter *exporter, const struct lane *lane,
                        struct thread_tables *tables)
{
    FILE *stream = exporter->stream;
    size_t count = lane->stalls.count;
    const struct stall *const *stalls = lane->stalls.items;
    fprintf(stream, ",\n\"markers\":{\"length\":%zu,\"startTime\":[", count);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%.3f", i ? "," : "", milliseconds(stalls[i]->start));
    fputs("],\"endTime\":[", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%.3f", i ? "," : "", milliseconds(stalls[i]->start + stalls[i]->duration));
    fputs("],\"data\":[", stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream,
                "%s{\"type\":\"Stall\",\"reason\":\"%s\",\"extent\":\"%s\",\"function\":", i ? ",\n" : "",
                stall_cause_name(stalls[i]->cause), stall_is_cut(stalls[i]) ? "at least" : "whole");
        put_json_string(stream, report_stall_place(exporter->report, stalls[i]));
        putc('}', stream);
    }
    putc(']', stream);
    AUTO_FREE char *name = xasprintf("%u", string_table_add(&tables->strings, "Stall"));
    put_constant(stream, "name", count, name);
    put_constant(stream, "phase", count, (const char[]){'0' + PHASE_INTERVAL, '\0'});
    put_constant(stream, "category", count, (const char[]){'0' + CATEGORY_STALL, '\0'});
    putc('}', stream);
}

static void put_thread(const struct exporter *exporter, const struct lane *lane)
{
    const struct call_tree *tree = &exporter->lanes.tree;
    FILE *stream = exporter->stream;
    CLEANUP(thread_tables_deinit) struct thread_tables tables = {0};
    uint32_t end = call_tree_skip(tree, lane->node);
    for (uint32_t id = lane->node; id != end; id = call_tree_next(tree, id))
        if (id != lane->node || tree->nodes.items[id].self)
            add_stack(exporter, &tables, id);
    AUTO_TEXT name = {0};
    AUTO_TEXT process = {0};
    append_thread_label(&name, tree->profile, lane->thread,
                        (struct label_style){.merge_threads = exporter->report->style.merge_threads});
    append_process_label(&process, tree->profile, lane->thread, (struct label_style){.merge_threads = true});
    fputs("\n{\"name\":", stream);
    put_json_string(stream, name.data);
    fputs(",\"processName\":", stream);
    put_json_string(stream, process.data);
    fprintf(
        stream,
        ",\"pid\":\"%d\",\"tid\":%d,\"isMainThread\":%s,\"processType\":\"default\",\"processStartupTime\":0,"
        "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
        "\"showMarkersInTimeline\":true",
        lane->pid, lane->id, tree->profile->threads.items[lane->thread].is_main ? "true" : "false");
    put_samples(exporter, lane);
    put_markers(exporter, lane, &tables);
    put_tables(&tables, stream);
    putc('}', stream);
}

static void put_meta(const struct exporter *exporter)
{
    const struct report *report = exporter->report;
    FILE *stream = exporter->stream;
    AUTO_FREE char *description = report_describe(report);
    fputs("{\"meta\":{\"product\":", stream);
    put_json_string(stream, report_title(report));
    fputs(",\"extra\":[{\"label\":\"unspool\",\"entries\":[{\"label\":\"Samples\",\"format\":\"string\","
          "\"value\":",
          stream);
    put_json_string(stream, description);
    fprintf(stream,
            "}]}],\n\"preprocessedProfileVersion\":%d,\"version\":%d,\"interval\":%.6f,\"startTime\":%.3f,"
            "\"profilingStartTime\":%.3f,\"profilingEndTime\":%.3f,\n\"processType\":0,\"stackwalk\":1,"
            "\"debug\":false,"
            "\"symbolicated\":true,\"symbolicationNotSupported\":true,\"sourceCodeIsNotOnSearchfox\":true,\n"
            "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"\u00b5s\"},"
            "\n\"categories\":[",
            PROCESSED_VERSION, GECKO_VERSION, milliseconds(exporter->lanes.period ?: MILLISECOND),
            milliseconds(report->profile->settings.start_time), milliseconds(report->from),
            milliseconds(exporter->lanes.end + MICROSECOND));
    for (int i = 0; i < CATEGORY_COUNT; i++)
        fprintf(stream, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}", i ? ",\n" : "",
                categories[i].name, categories[i].colour);
    fputs("],\n\"markerSchema\":[{\"name\":\"Stall\",\"display\":[\"marker-chart\",\"marker-table\","
          "\"timeline-overview\"],"
          "\"chartLabel\":\"{marker.data.reason}\",\"tableLabel\":\"{marker.data.reason}: "
          "{marker.data.function}\","
          "\"tooltipLabel\":\"Stall: {marker.data.reason}\",\"data\":["
          "{\"key\":\"reason\",\"label\":\"Cause\",\"format\":\"string\",\"searchable\":true},"
          "{\"key\":\"function\",\"label\":\"In\",\"format\":\"string\",\"searchable\":true},"
          "{\"key\":\"extent\",\"label\":\"Duration is\",\"format\":\"string\"}]}]}",
          stream);
}

static void put_libraries(const struct profile *profile, FILE *stream)
{
    fputs(",\n\"libs\":[", stream);
    for (uint32_t id = 1; id < profile->modules.count; id++) {
        const struct profile_module *module = &profile->modules.items[id];
        const char *path = profile_string(profile, module->path);
        const char *const fields[][2] = {{"name", path_basename(path)},
                                         {"debugName", path_basename(path)},
                                         {"path", path},
                                         {"debugPath", path},
                                         {"codeId", profile_string(profile, module->build_id)}};
        fprintf(stream, "%s{\"arch\":null,\"breakpadId\":\"\"", id > 1 ? ",\n" : "");
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            fprintf(stream, ",\"%s\":", fields[i][0]);
            put_json_string(stream, fields[i][1]);
        }
        putc('}', stream);
    }
    putc(']', stream);
}

/* Every thread repeats the names that it uses. */
static double estimate_size(const struct call_tree *tree)
{
    AUTO_FREE uint32_t *last_lanes = xcalloc(string_table_count(&tree->labels), sizeof *last_lanes);
    double size = 0;
    for (uint32_t id = call_tree_next(tree, 0), lane = 0; id && size < 1e10; id = call_tree_next(tree, id)) {
        const struct call_node *node = &tree->nodes.items[id];
        const struct frame *frame = call_tree_frame(tree, id);
        lane = frame ? lane : id;
        size += NODE_SIZE;
        if (last_lanes[node->label] != lane)
            size += FRAME_SIZE + (double)strlen(call_tree_label(tree, id)) +
                    (double)(frame ? strlen(profile_string(tree->profile, frame->file)) : 0);
        last_lanes[node->label] = lane;
    }
    return size;
}

struct error *write_firefox(const struct report *report, FILE *stream)
{
    /* Lines have a column of their own. */
    struct label_style style = {
        .annotate = report->style.annotate, .modules_apart = true, .lines_apart = true};
    struct exporter exporter = {.report = report, .stream = stream};
    lanes_init(&exporter.lanes, report, style);
    struct error *error = check_output_size(estimate_size(&exporter.lanes.tree), report->size_limit);
    if (!error) {
        exporter.stack_rows = xcalloc(exporter.lanes.tree.nodes.count, sizeof *exporter.stack_rows);
        put_meta(&exporter);
        put_libraries(report->profile, stream);
        fputs(",\n\"pages\":[],\"threads\":[", stream);
        for (size_t i = 0; i < exporter.lanes.all.count && !ferror(stream); i++) {
            fputs(i ? "," : "", stream);
            put_thread(&exporter, &exporter.lanes.all.items[i]);
        }
        fputs("]}\n", stream);
    }
    free(exporter.stack_rows);
    lanes_deinit(&exporter.lanes);
    return error;
}
