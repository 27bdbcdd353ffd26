/* One offline page: the files of page/ around the profile as JSON. */
#include <inttypes.h>

#include "analysis/filter_names.h"
#include "analysis/filter_origin.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/html_page.h"
#include "format/shade.h"

extern const unsigned char page_before_profile[], page_after_profile[];

static const char *json_boolean(bool value)
{
    return value ? "true" : "false";
}

static void put_heading(const struct page *page, const char *title, const char *const *facts, size_t count)
{
    fputs("\"title\":", page->stream);
    put_json_string(page->stream, title);
    fputs(",\"facts\":[", page->stream);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", page->stream);
        put_json_string(page->stream, facts[i] ?: "");
    }
    putc(']', page->stream);
}

static void put_run_facts(const struct page *page)
{
    const struct profile_settings *settings = &page->profile->settings;
    AUTO_FREE char *description = report_describe(page->report);
    AUTO_FREE char *engine = xasprintf("%s engine", profile_string(page->profile, settings->engine));
    const char *facts[] = {description, settings->engine ? engine : "",
                           profile_string(page->profile, settings->arch)};
    put_heading(page, report_title(page->report), facts, ARRAY_SIZE(facts));
    /* Folded text does not say which frames are managed, so a split of it would mislead. */
    fprintf(page->stream,
            ",\"comparison\":null,\"started\":%" PRIu64 ",\"timed\":%s,\"period\":%.3f,\"hasSplit\":%s",
            settings->start_time / MILLISECOND, json_boolean(has_times(settings)),
            (double)time_per_weight(settings) / MICROSECOND,
            json_boolean(page->report->saw_runtime && time_per_weight(settings)));
}

static void put_comparison_facts(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    AUTO_FREE char *before = comparison_describe_run(comparison, BEFORE);
    AUTO_FREE char *after = comparison_describe_run(comparison, AFTER);
    AUTO_FREE char *advice = comparison_advice(comparison);
    const char *facts[] = {before, after, advice};
    put_heading(page, comparison->by_time ? "Difference by time" : "Difference by share", facts,
                ARRAY_SIZE(facts));
    fprintf(page->stream,
            ",\"comparison\":{\"unit\":\"%s\",\"scales\":[%.17g,%.17g],\"totals\":[%" PRIu64 ",%" PRIu64 "]},"
            "\"started\":0,\"timed\":false,\"period\":0,\"hasSplit\":false",
            comparison_unit(comparison), comparison_scale(comparison, BEFORE),
            comparison_scale(comparison, AFTER), comparison->runs[BEFORE].report.tally.total,
            comparison->runs[AFTER].report.tally.total);
}

static void put_facts(const struct page *page)
{
    const struct report *report = page->report;
    const struct profile_settings *settings = &page->profile->settings;
    (page->comparison ? put_comparison_facts : put_run_facts)(page);
    fprintf(page->stream,
            ",\"from\":%" PRIu64 ",\"to\":%" PRIu64 ",\"wall\":%s,\"noun\":\"%s\",\"grouping\":\"%s\"",
            report->from / MICROSECOND, settings->duration / MICROSECOND + 1, json_boolean(settings->wall),
            weight_noun(page->profile, settings),
            report->style.processes       ? "process"
            : report->style.merge_threads ? "pool"
                                          : "name");
    fprintf(page->stream, ",\"mergesThreads\":%s,\"activities\":[",
            json_boolean(report->style.merge_threads));
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        fprintf(page->stream, "%s\"%s\"", activity ? "," : "", activity_name(activity));
    putc(']', page->stream);
}

static void put_nodes_and_runs(const struct page *page)
{
    const struct call_tree *tree = &page->tree;
    const struct timeline *timeline = &page->report->timeline;
    AUTO_FREE uint32_t *numbers = xcalloc(tree->nodes.count, sizeof *numbers); /* In the page's order. */
    uint32_t id = 0, count = 0;
    fputs(",\n\"nodes\":[", page->stream);
    do {
        const struct call_node *node = &tree->nodes.items[id];
        fprintf(page->stream, "%s%u,%u,%d", count ? "," : "", (unsigned)node->depth, node->label,
                shade_of(call_tree_frame(tree, id)));
        numbers[id] = count++;
    } while ((id = call_tree_next(tree, id)));
    fputs("],\n\"runs\":[", page->stream);
    vector_for_each (run, &timeline->runs)
        fprintf(page->stream, "%s%u,%" PRIu64 ",%d,%" PRIu64 ",%" PRIu64,
                run > timeline->runs.items ? "," : "", numbers[tree->row_nodes.items[run->row]], run->weight,
                run->activity, run->first / MICROSECOND, run->last / MICROSECOND - run->first / MICROSECOND);
    putc(']', page->stream);
}

struct function {
    const struct frame *frame; /* NULL for a label that is no frame's. */
    uint32_t short_label;
};

typedef VECTOR(struct function) function_vector;

/* By label. Short names become labels too. */
static function_vector list_functions(struct call_tree *tree)
{
    function_vector functions = {0};
    vector_reserve(&functions, string_table_count(&tree->labels));
    for (uint32_t label = 0; label < string_table_count(&tree->labels); label++)
        vector_push(&functions, {.short_label = label});
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct frame *frame = call_tree_frame(tree, id),
                           **known = &functions.items[tree->nodes.items[id].label].frame;
        if (frame && (!*known || (frame->file && !(*known)->file)))
            *known = frame;
    }
    for (size_t label = 0, count = functions.count; label < count; label++) {
        const struct frame *frame = functions.items[label].frame;
        if (!frame || frame->kind == FRAME_WAIT || frame->nameless)
            continue;
        AUTO_TEXT name = {0};
        append_short_name(&name, string_table_get(&tree->labels, (uint32_t)label));
        uint32_t short_label = functions.items[label].short_label =
            call_tree_add_label(tree, frame, name.data);
        if (short_label == functions.count)
            vector_push(&functions, {.frame = frame, .short_label = short_label});
    }
    return functions;
}

static void put_functions(struct page *page)
{
    const struct profile *profile = page->profile;
    struct string_table *strings = &page->tree.labels;
    function_vector functions = list_functions(&page->tree);
    fputs(",\n\"functions\":[", page->stream);
    vector_for_each (function, &functions) {
        const struct frame *frame = function->frame ?: &(const struct frame){.kind = FRAME_MARKER};
        fprintf(page->stream, "%s%u,%u,%u,%d", function > functions.items ? "," : "",
                string_table_add(strings, profile_module_name(profile, frame->module)),
                string_table_add(strings, path_basename(profile_string(profile, frame->file))),
                function->short_label, origin_of_frame(profile, frame, page->report->is_runtime_module));
    }
    putc(']', page->stream);
    vector_deinit(&functions);
}

static void put_thread_label(struct page *page, const char *key, struct text *label)
{
    fprintf(page->stream, ",\"%s\":%u", key, string_table_add(&page->tree.labels, text_string(label)));
    text_truncate(label, 0);
}

static void put_threads(struct page *page)
{
    const struct call_node *nodes = page->tree.nodes.items;
    /* The two runs of a comparison have different ids. */
    struct label_style process_style = {.merge_threads =
                                            page->report->style.merge_threads || page->comparison};
    AUTO_TEXT label = {0};
    fputs(",\n\"threads\":[", page->stream);
    for (uint32_t id = nodes[0].first_child; id; id = nodes[id].next_sibling) {
        uint32_t index = nodes[id].source;
        const struct profile_thread *thread = &page->profile->threads.items[index];
        fprintf(page->stream, "{\"id\":%d,\"isStandIn\":%s", thread->id,
                json_boolean(thread_is_stand_in(thread)));
        append_thread_label(&label, page->profile, index, (struct label_style){0});
        put_thread_label(page, "name", &label);
        append_thread_label(&label, page->profile, index, (struct label_style){.merge_threads = true});
        put_thread_label(page, "pool", &label);
        if (thread->pid)
            append_process_label(&label, page->profile, index, process_style);
        put_thread_label(page, "process", &label);
        fputs(nodes[id].next_sibling ? "}," : "}", page->stream);
    }
    putc(']', page->stream);
}

static void put_strings(const struct page *page)
{
    fputs(",\n\"strings\":[\"\"", page->stream);
    for (uint32_t id = 1; id < string_table_count(&page->tree.labels); id++) {
        fputs(",\n", page->stream);
        put_json_string(page->stream, string_table_get(&page->tree.labels, id));
    }
    putc(']', page->stream);
}

/* The page names each thing once, so its size follows the profile's tables, and needs no check. */
static void write_page(const struct report *report, const struct comparison *comparison, FILE *stream)
{
    struct page page = {
        .report = report, .profile = report->profile, .comparison = comparison, .stream = stream};
    /* The page groups threads itself. Two builds of a program may differ in their modules' names. */
    struct label_style style = {.lines = report->style.lines,
                                .annotate = report->style.annotate,
                                .threads_apart = true,
                                .modules_apart = !comparison};
    call_tree_init(&page.tree, report->profile, &report->tally, style);
    fprintf(stream, "%s{", page_before_profile);
    put_facts(&page);
    put_nodes_and_runs(&page);
    put_functions(&page);
    put_threads(&page);
    page_put_stalls(&page);
    page_put_locks(&page);
    page_put_sources(&page);
    put_strings(&page);
    fprintf(stream, "}%s", page_after_profile);
    call_tree_deinit(&page.tree);
}

struct error *write_html(const struct report *report, FILE *stream)
{
    write_page(report, NULL, stream);
    return NULL;
}

/* The page gets the samples of both runs, with the run in place of the activity. */
struct error *write_difference_html(const struct comparison *comparison, FILE *stream)
{
    CLEANUP(report_deinit) struct report both;
    report_init(&both, comparison->runs[AFTER].report.profile, DETAIL_TIMES);
    both.style = comparison->runs[AFTER].report.style;
    for (int side = 0; side < SIDE_COUNT; side++)
        vector_for_each (row, &comparison->runs[side].report.tally.rows)
            timeline_add(&both.timeline,
                         &(struct sample){.thread = row->thread, .stack = row->stack, .weight = row->weight},
                         (uint8_t)side);
    write_page(&both, comparison, stream);
    return NULL;
}
