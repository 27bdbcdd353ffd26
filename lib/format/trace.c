/*
 * The Trace Event Format, for Perfetto and Chrome's trace viewer. They draw calls, not samples, so a frame is
 * a slice that lasts as long as successive samples have it. Each sample adds exactly its time to its slices.
 */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/lanes.h"
#include "format/shade.h"

enum { EVENT_SIZE = 60, EVENT_STACK_FRAMES = 32 };

struct tracer {
    const struct report *report;
    struct lanes lanes;
    FILE *stream; /* NULL while the size is worked out. */
    uint64_t size;
    VECTOR(uint32_t) entered;
};

static bool has_stopped(const struct tracer *tracer)
{
    uint64_t limit = tracer->report->size_limit;
    return tracer->stream ? ferror(tracer->stream) : limit && tracer->size > limit;
}

static void put_text(struct tracer *tracer, const char *key, const char *text)
{
    if (tracer->stream) {
        fputs(key, tracer->stream);
        put_json_string(tracer->stream, text);
    } else {
        tracer->size += strlen(key) + strlen(text);
    }
}

__attribute__((format(printf, 2, 3))) static void put(struct tracer *tracer, const char *format, ...)
{
    if (!tracer->stream)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(tracer->stream, format, arguments);
    va_end(arguments);
}

/* Leaves the object open. Times are microseconds. */
static void start_event(struct tracer *tracer, const struct lane *lane, char phase, uint64_t time)
{
    tracer->size += EVENT_SIZE;
    put(tracer, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64 ".%03u", phase, lane->pid, lane->id,
        time / MICROSECOND, (unsigned)(time % MICROSECOND));
}

static void put_node(struct tracer *tracer, uint32_t node)
{
    put_text(tracer, ",\"name\":", call_tree_label(&tracer->lanes.tree, node));
    put_text(tracer, ",\"cat\":", shade_name(shade_of(call_tree_frame(&tracer->lanes.tree, node))));
}

static void put_slice_edge(struct tracer *tracer, const struct lane *lane, char phase, uint64_t time,
                           uint32_t node)
{
    start_event(tracer, lane, phase, time);
    /* Chrome's DevTools need the name at the end too. */
    put_node(tracer, node);
    put(tracer, "}");
}

/* Ends and begins slices to get from one stack to another. */
static void move(struct tracer *tracer, const struct lane *lane, uint64_t time, uint32_t from, uint32_t to)
{
    const struct call_node *nodes = tracer->lanes.tree.nodes.items;
    while (from != to) {
        if (nodes[from].depth >= nodes[to].depth) {
            put_slice_edge(tracer, lane, 'E', time, from);
            from = nodes[from].parent;
        } else {
            vector_push(&tracer->entered, to);
            to = nodes[to].parent;
        }
    }
    while (tracer->entered.count)
        put_slice_edge(tracer, lane, 'B', time, tracer->entered.items[--tracer->entered.count]);
}

static void put_slices(struct tracer *tracer, const struct lane *lane)
{
    uint64_t period = tracer->lanes.period, end = 0;
    uint32_t open = lane->node;
    for (size_t i = 0; i < lane->moments.count && !has_stopped(tracer); i++) {
        const struct moment *moment = &lane->moments.items[i];
        uint64_t length = MIN(moment->weight, MAX_PROFILE_TIME / period) * period;
        uint64_t start = moment->time + period / 2 - MIN(length, moment->time + period / 2);
        /* Intervals are jittered, so only a wider gap means that the thread did something unseen. */
        bool has_gap = !i || start >= end + period;
        if (has_gap || moment->node == lane->node) {
            move(tracer, lane, end, open, lane->node);
            open = lane->node;
        }
        start = has_gap ? start : end;
        end = MIN(start + length, 2 * MAX_PROFILE_TIME);
        move(tracer, lane, start, open, moment->node);
        open = moment->node;
        /* A sample with no frames shows as its thread. */
        if (open == lane->node) {
            put_slice_edge(tracer, lane, 'B', start, open);
            put_slice_edge(tracer, lane, 'E', end, open);
        }
    }
    move(tracer, lane, end, open, lane->node);
}

/* An event takes no time, so it is an instant, named by its subject. */
static void put_instants(struct tracer *tracer, const struct lane *lane)
{
    const struct call_tree *tree = &tracer->lanes.tree;
    for (size_t i = 0; i < lane->moments.count && !has_stopped(tracer); i++) {
        const struct moment *moment = &lane->moments.items[i];
        start_event(tracer, lane, 'I', moment->time);
        put_node(tracer, moment->node);
        put(tracer, ",\"s\":\"t\",\"args\":{\"%ss\":%" PRIu64 ",\"stack\":[",
            weight_noun(tree->profile, &tree->profile->settings), moment->weight);
        uint32_t node = moment->node;
        for (int count = 0; node != lane->node && count < EVENT_STACK_FRAMES; count++) {
            put_text(tracer, count ? "," : "", call_tree_label(tree, node));
            node = tree->nodes.items[node].parent;
        }
        put(tracer, node == lane->node ? "]}}" : ",\"...\"]}}");
    }
}

/* Asynchronous events get a track of their own, where they need not nest with the slices. */
static void put_stall(struct tracer *tracer, const struct lane *lane, const struct stall *stall)
{
    for (int is_end = 0; is_end < 2; is_end++) {
        start_event(tracer, lane, is_end ? 'e' : 'b', stall->start + (is_end ? stall->duration : 0));
        put(tracer, ",\"cat\":\"stall\",\"name\":\"Stall: %s\",\"id\":%zu", stall_cause_name(stall->cause),
            (size_t)(stall - tracer->report->stalls.items) + 1);
        if (!is_end) {
            put_text(tracer, ",\"args\":{\"thread\":", call_tree_label(&tracer->lanes.tree, lane->node));
            put_text(tracer, ",\"function\":", report_stall_place(tracer->report, stall));
            put(tracer, ",\"at_least\":%s}", stall_is_cut(stall) ? "true" : "false");
        }
        put(tracer, "}");
    }
}

static void put_name(struct tracer *tracer, const struct lane *lane, const char *kind, const char *name)
{
    start_event(tracer, lane, 'M', 0);
    put(tracer, ",\"name\":\"%s\"", kind);
    put_text(tracer, ",\"args\":{\"name\":", name);
    put(tracer, "}}");
}

static void put_lanes(struct tracer *tracer)
{
    const struct profile *profile = tracer->report->profile;
    CLEANUP(map_deinit) struct map named_processes = {0};
    vector_for_each (lane, &tracer->lanes.all) {
        AUTO_TEXT name = {0};
        if (!(*map_slot(&named_processes, (uint32_t)lane->pid))++) {
            append_process_label(&name, profile, lane->thread, (struct label_style){.merge_threads = true});
            put_name(tracer, lane, "process_name", name.data);
            text_truncate(&name, 0);
        }
        append_thread_label(&name, profile, lane->thread,
                            (struct label_style){.merge_threads = tracer->report->style.merge_threads});
        put_name(tracer, lane, "thread_name", name.data);
        (tracer->lanes.period ? put_slices : put_instants)(tracer, lane);
        vector_for_each (stall, &lane->stalls)
            put_stall(tracer, lane, *stall);
    }
}

static void tracer_deinit(struct tracer *tracer)
{
    lanes_deinit(&tracer->lanes);
    vector_deinit(&tracer->entered);
}

struct error *write_trace(const struct report *report, FILE *stream)
{
    CLEANUP(tracer_deinit) struct tracer tracer = {.report = report};
    lanes_init(&tracer.lanes, report, report->style);
    if (report->size_limit)
        put_lanes(&tracer);
    TRY(check_output_size((double)tracer.size, report->size_limit));
    tracer.stream = stream;
    AUTO_FREE char *description = report_describe(report);
    put(&tracer,
        "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"tid\":0,\"ts\":0,\"name\":\"process_sort_index\","
        "\"args\":{\"sort_index\":-1}}",
        tracer.lanes.all.count ? tracer.lanes.all.items[0].pid : 1);
    put_lanes(&tracer);
    put_text(&tracer, "],\n\"displayTimeUnit\":\"ms\",\"otherData\":{\"command\":", report_title(report));
    put_text(&tracer, ",\"description\":", description);
    put(&tracer, "}}\n");
    return NULL;
}
