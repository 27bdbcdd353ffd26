/* speedscope's file format: a sampled profile for each thread, weighted in samples or in an event's unit. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "format/escape.h"
#include "format/format.h"

/* Every sample spells out its stack. Beyond this many frames in all, time order gives way to size. */
enum { MAX_ORDERED_FRAMES = 10000000 };

struct entry {
    uint64_t weight;
    uint32_t thread_node, order, node;
};

typedef VECTOR(struct entry) entry_vector;

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->thread_node, b->thread_node) ?: COMPARE(a->order, b->order);
}

static void list_entries(const struct report *report, const struct call_tree *tree, entry_vector *entries)
{
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE uint32_t *thread_nodes = xcalloc(tree->nodes.count, sizeof *thread_nodes);
    for (uint32_t i = 1; i < tree->nodes.count; i++)
        thread_nodes[i] = nodes[i].kind == NODE_THREAD ? i : thread_nodes[nodes[i].parent];
    uint64_t frames = 0;
    vector_for_each (run, &report->timeline.runs) {
        uint32_t node = tree->row_nodes.items[run->row];
        vector_push(entries, {.weight = run->weight,
                              .thread_node = thread_nodes[node],
                              .order = (uint32_t)entries->count,
                              .node = node});
        frames += nodes[node].depth;
    }
    if (frames > MAX_ORDERED_FRAMES) {
        entries->count = 0;
        for (uint32_t i = 1; i < tree->nodes.count; i++)
            if (nodes[i].self)
                vector_push(entries,
                            {.weight = nodes[i].self, .thread_node = thread_nodes[i], .order = i, .node = i});
    }
    vector_sort(entries, compare_entries);
}

/* Returns each label's place among the frames, from 1. */
static uint32_t *put_frames(const struct call_tree *tree, FILE *stream)
{
    uint32_t *places = xcalloc(string_table_count(&tree->labels), sizeof *places), count = 0;
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        const struct frame *frame = call_tree_frame(tree, i);
        if (places[node->label] || (!frame && !node->self))
            continue;
        fputs(count ? ",\n{\"name\":" : "\n{\"name\":", stream);
        places[node->label] = ++count;
        put_json_string(stream, call_tree_label(tree, i));
        if (frame && frame->file) {
            fputs(",\"file\":", stream);
            put_json_string(stream, profile_string(tree->profile, frame->file));
        }
        if (frame && frame->line && tree->style.lines)
            fprintf(stream, ",\"line\":%u", frame->line);
        putc('}', stream);
    }
    return places;
}

static void put_thread(const struct call_tree *tree, const uint32_t *places, const struct entry *first,
                       const struct entry *end, FILE *stream)
{
    const struct call_node *nodes = tree->nodes.items;
    fputs("\n{\"type\":\"sampled\",\"name\":", stream);
    AUTO_TEXT name = {0};
    uint32_t process = nodes[first->thread_node].parent;
    text_printf(&name, "%s%s%s", process ? call_tree_label(tree, process) : "", process ? ": " : "",
                call_tree_label(tree, first->thread_node));
    put_json_string(stream, name.data);
    bool is_bytes = strcmp(weight_noun(tree->profile, &tree->profile->settings), "byte") == 0;
    fprintf(stream, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
            is_bytes ? "bytes" : "none", nodes[first->thread_node].total);
    VECTOR(uint32_t) path = {0};
    for (const struct entry *entry = first; entry < end && !ferror(stream); entry++) {
        /* A sample with no frames shows as its thread. */
        for (uint32_t node = entry->node; nodes[node].kind == NODE_FRAME || !path.count;
             node = nodes[node].parent)
            vector_push(&path, places[nodes[node].label] - 1);
        fputs(entry > first ? ",\n[" : "\n[", stream);
        while (path.count--)
            fprintf(stream, path.count ? "%u," : "%u]", path.items[path.count]);
        path.count = 0;
    }
    vector_deinit(&path);
    fputs("],\n\"weights\":[", stream);
    for (const struct entry *entry = first; entry < end; entry++)
        fprintf(stream, "%s%" PRIu64, entry > first ? "," : "", entry->weight);
    fputs("]}", stream);
}

static double measure(const struct call_tree *tree)
{
    enum { FRAME_NUMBER_SIZE = 3 };
    double size = 0;
    vector_for_each (node, &tree->nodes)
        size += node->self ? (double)node->depth * FRAME_NUMBER_SIZE : 0;
    return size;
}

struct error *write_speedscope(const struct report *report, FILE *stream)
{
    struct label_style style = report->style;
    style.threads_apart = style.modules_apart = true;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, style);
    TRY(check_output_size(measure(&tree), report->size_limit));
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"unspool\","
          "\"name\":",
          stream);
    put_json_string(stream, report_title(report));
    fputs(",\n\"shared\":{\"frames\":[", stream);
    AUTO_FREE uint32_t *places = put_frames(&tree, stream);
    fputs("]},\n\"profiles\":[", stream);
    entry_vector entries = {0};
    list_entries(report, &tree, &entries);
    size_t busiest = 0;
    uint64_t most = 0;
    for (size_t first = 0, end = 0, index = 0; first < entries.count; first = end, index++) {
        uint32_t thread_node = entries.items[first].thread_node;
        while (end < entries.count && entries.items[end].thread_node == thread_node)
            end++;
        if (tree.nodes.items[thread_node].total > most) {
            most = tree.nodes.items[thread_node].total;
            busiest = index;
        }
        fputs(first ? "," : "", stream);
        put_thread(&tree, places, entries.items + first, entries.items + end, stream);
    }
    vector_deinit(&entries);
    fprintf(stream, "],\n\"activeProfileIndex\":%zu}\n", busiest);
    return NULL;
}
