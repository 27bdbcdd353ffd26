/* One offline page: the files of page/ around the profile as JSON. page/profile.js describes that. */
#include <inttypes.h>

#include "analysis/time_split.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/shade.h"

extern const unsigned char page_before_profile[], page_after_profile[];

struct page {
    const struct report *report;
    const struct profile *profile;
    FILE *stream;
    struct call_tree tree; /* Its labels go on to hold the page's other strings. */
    uint32_t *numbers;     /* Each node's place in the page's order. */
};

static void put_facts(const struct page *page)
{
    const struct profile_settings *settings = &page->profile->settings;
    FILE *stream = page->stream;
    AUTO_FREE char *description = report_describe(page->report);
    AUTO_FREE char *engine = xasprintf("%s engine", profile_string(page->profile, settings->engine));
    fputs("\"title\":", stream);
    put_json_string(stream, report_title(page->report));
    fputs(",\"facts\":[", stream);
    put_json_string(stream, description);
    putc(',', stream);
    put_json_string(stream, settings->engine ? engine : "");
    putc(',', stream);
    put_json_string(stream, profile_string(page->profile, settings->arch));
    fprintf(stream, "],\"started\":%" PRIu64 ",\"from\":%" PRIu64 ",\"to\":%" PRIu64 ",\"period\":%.3f",
            settings->start_time / MILLISECOND, page->report->from / MICROSECOND,
            settings->duration / MICROSECOND + 1, (double)settings->period / MICROSECOND);
    fprintf(stream, ",\"wall\":%s", settings->wall ? "true" : "false");
}

static void put_nodes(struct page *page)
{
    const struct call_tree *tree = &page->tree;
    uint32_t id = 0, count = 0;
    fputs(",\n\"nodes\":[", page->stream);
    do {
        const struct call_node *node = &tree->nodes.items[id];
        fprintf(page->stream, "%s%u,%u,%d", count ? "," : "", node->depth, node->label, shade_of(tree, id));
        page->numbers[id] = count++;
    } while ((id = call_tree_next(tree, id)));
    putc(']', page->stream);
}

static uint32_t add_place(struct page *page, const struct frame *frame)
{
    AUTO_TEXT place = {0};
    if (frame->module)
        text_append(&place, profile_module_name(page->profile, frame->module));
    if (frame->file)
        text_printf(&place, "%s%s", place.length ? ", " : "",
                    path_basename(profile_string(page->profile, frame->file)));
    return string_table_add(&page->tree.labels, text_string(&place));
}

static void put_places(struct page *page)
{
    const struct call_tree *tree = &page->tree;
    uint32_t count = string_table_count(&tree->labels);
    AUTO_FREE uint32_t *first_nodes = xcalloc(count, sizeof *first_nodes);
    for (size_t id = tree->nodes.count; id--;)
        first_nodes[tree->nodes.items[id].label] = (uint32_t)id;
    fputs(",\n\"places\":[", page->stream);
    for (uint32_t label = 0; label < count; label++) {
        const struct frame *frame = call_tree_frame(tree, first_nodes[label]);
        fprintf(page->stream, "%s%u", label ? "," : "", frame ? add_place(page, frame) : 0);
    }
    putc(']', page->stream);
}

static void put_threads(struct page *page)
{
    const struct call_node *nodes = page->tree.nodes.items;
    fputs(",\n\"threads\":[", page->stream);
    for (uint32_t id = nodes[0].first_child; id; id = nodes[id].next_sibling) {
        AUTO_TEXT name = {0};
        append_thread_label(&name, page->profile, nodes[id].source, page->report->style);
        fprintf(page->stream, "{\"name\":%u,\"id\":%d}%s", string_table_add(&page->tree.labels, name.data),
                page->profile->threads.items[nodes[id].source].id, nodes[id].next_sibling ? "," : "");
    }
    putc(']', page->stream);
}

static void put_runs(const struct page *page)
{
    const struct report *report = page->report;
    FILE *stream = page->stream;
    CLEANUP(activity_cache_deinit) struct activity_cache cache = {0};
    bool saw_mono = false;
    fputs(",\n\"runs\":[", stream);
    vector_for_each (run, &report->timeline.runs) {
        const struct tally_row *row = &report->tally.rows.items[run->row];
        struct sample sample = {run->first, row->thread, row->stack, run->weight, run->state};
        struct stack_activity found = activity_of_sample(&cache, page->profile, &sample);
        saw_mono |= found.runtime != 0;
        fprintf(stream, "%s%u,%" PRIu64 ",%d,%" PRIu64 ",%" PRIu64,
                run > report->timeline.runs.items ? "," : "",
                page->numbers[page->tree.row_nodes.items[run->row]], run->weight, found.activity,
                run->first / MICROSECOND, run->last / MICROSECOND - run->first / MICROSECOND);
    }
    /* Folded text does not say which frames are managed, so a split of it would mislead. */
    fprintf(stream, "],\n\"mono\":%s,\"activities\":[",
            saw_mono && page->profile->settings.period ? "true" : "false");
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        fprintf(stream, "%s\"%s\"", activity ? "," : "", activity_name(activity));
    putc(']', stream);
}

/* The innermost managed frame, or else the innermost with a name: what the thread's own code was in. */
static uint32_t name_for_stall(const struct profile *profile, uint32_t stack)
{
    uint32_t name = 0;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        if (frame->kind == FRAME_MANAGED && *profile_string(profile, frame->name) != '(')
            return frame->name;
        if (!name && frame->kind == FRAME_NATIVE && !frame->nameless)
            name = frame->name;
    }
    return name;
}

static void put_stalls(struct page *page)
{
    const struct call_node *nodes = page->tree.nodes.items;
    CLEANUP(map_deinit) struct map lanes = {0}; /* By the thread's label. */
    for (uint32_t id = nodes[0].first_child, lane = 0; id; id = nodes[id].next_sibling)
        *map_slot(&lanes, nodes[id].label) = lane++;
    fputs(",\n\"stalls\":[", page->stream);
    vector_for_each (stall, &page->report->stalls) {
        AUTO_TEXT label = {0};
        append_thread_label(&label, page->profile, stall->thread, page->tree.style);
        fprintf(page->stream,
                "%s{\"thread\":%" PRIu64 ",\"start\":%" PRIu64 ",\"duration\":%" PRIu64
                ",\"cause\":\"%s\",\"where\":",
                stall > page->report->stalls.items ? ",\n" : "",
                *map_slot(&lanes, string_table_add(&page->tree.labels, label.data)),
                stall->start / MICROSECOND, stall->duration / MICROSECOND, stall_cause_name(stall->cause));
        put_json_string(page->stream,
                        profile_string(page->profile, name_for_stall(page->profile, stall->stack)));
        putc('}', page->stream);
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

void write_html(const struct report *report, FILE *stream)
{
    struct page page = {report, report->profile, stream};
    struct label_style style = report->style;
    style.threads_apart = true;
    call_tree_init(&page.tree, report->profile, &report->tally, style);
    page.numbers = xcalloc(page.tree.nodes.count, sizeof *page.numbers);
    fprintf(stream, "%s{", page_before_profile);
    put_facts(&page);
    put_nodes(&page);
    put_places(&page);
    put_threads(&page);
    put_runs(&page);
    put_stalls(&page);
    put_strings(&page);
    fprintf(stream, "}%s", page_after_profile);
    free(page.numbers);
    call_tree_deinit(&page.tree);
}
