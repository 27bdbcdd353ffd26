#include "format/source_listing.h"

/* For one function. Beyond these, the lightest lines and the last files are left out. */
enum { MAX_LINES = 300, MAX_EXCERPTS = 8, CONTEXT_LINES = 3 };

struct weighed_line {
    uint32_t label;
    const struct frame *frame;
    uint64_t self, total;
};

static int compare_places(const void *left, const void *right)
{
    const struct weighed_line *a = left, *b = right;
    return COMPARE(a->label, b->label) ?: COMPARE(a->frame->file, b->frame->file) ?: COMPARE(a->frame->line, b->frame->line);
}

static int compare_weights(const void *left, const void *right)
{
    const struct weighed_line *a = left, *b = right;
    return COMPARE(a->label, b->label) ?: COMPARE(b->total, a->total) ?: compare_places(a, b);
}

static void keep_heaviest(struct source_listing *listing)
{
    struct weighed_line *lines = listing->lines.items;
    size_t kept = 0;
    vector_sort(&listing->lines, compare_weights);
    for (size_t i = 0; i < listing->lines.count; i++)
        if (kept < MAX_LINES || lines[kept - MAX_LINES].label != lines[i].label)
            lines[kept++] = lines[i];
    listing->lines.count = kept;
}

void source_listing_init(struct source_listing *listing, const struct report *report,
                         struct call_tree *functions)
{
    *listing =
        (struct source_listing){.files = {.profile = report->profile, .folders = report->source_folders}};
    bool has_lines = false;
    vector_for_each (frame, &report->profile->frames)
        has_lines |= frame->file && frame->line;
    if (!has_lines)
        return;
    /* With each line a function of its own, recursion through one line counts once. */
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally,
                   (struct label_style){.modules_apart = true, .lines_apart = true});
    CLEANUP(function_table_deinit) function_table table;
    function_table_init(&table, &tree, ORDER_BY_TOTAL);
    vector_for_each (row, &table) {
        const struct frame *frame = call_tree_frame(&tree, row->node);
        if (frame && frame->file && frame->line)
            vector_push(&listing->lines,
                        {.label = call_tree_frame_label(functions, tree.nodes.items[row->node].source),
                         .frame = frame,
                         .self = row->self,
                         .total = row->total});
    }
    keep_heaviest(listing);
    vector_sort(&listing->lines, compare_places);
    for (size_t i = listing->lines.count; i--;)
        *map_slot(&listing->first_lines, listing->lines.items[i].label) = i;
}

void source_listing_deinit(struct source_listing *listing)
{
    source_files_deinit(&listing->files);
    vector_deinit(&listing->lines);
    map_deinit(&listing->first_lines);
}

/* Adds those of these lines that the file has and the excerpt lacks. */
static void add_context(struct excerpt *excerpt, uint64_t first, uint64_t last)
{
    if (excerpt->lines.count)
        first = MAX(first, (uint64_t)vector_last(&excerpt->lines).number + 1);
    for (uint64_t number = first; excerpt->file && number <= MIN(last, excerpt->file->line_starts.count);
         number++)
        vector_push(&excerpt->lines, {.number = (uint32_t)number});
}

excerpt_vector source_listing_excerpts(struct source_listing *listing, uint32_t label)
{
    excerpt_vector excerpts = {0};
    const uint64_t *first = map_find(&listing->first_lines, label);
    const struct weighed_line *lines = listing->lines.items;
    for (size_t i = first ? (size_t)*first : SIZE_MAX; i < listing->lines.count && lines[i].label == label;
         i++) {
        const struct frame *frame = lines[i].frame;
        const char *path = profile_string(listing->files.profile, frame->file);
        if (!excerpts.count || vector_last(&excerpts).path != path) {
            if (excerpts.count == MAX_EXCERPTS)
                break;
            vector_push(&excerpts, {.path = path, .file = source_files_find(&listing->files, frame)});
        }
        struct excerpt *excerpt = &vector_last(&excerpts);
        uint64_t number = frame->line, last = number + CONTEXT_LINES;
        if (i + 1 < listing->lines.count && lines[i + 1].label == label &&
            lines[i + 1].frame->file == frame->file)
            last = MIN(last, lines[i + 1].frame->line - 1);
        add_context(excerpt, number - MIN(number - 1, CONTEXT_LINES), number - 1);
        vector_push(&excerpt->lines, {.number = frame->line, .self = lines[i].self, .total = lines[i].total});
        add_context(excerpt, number + 1, last);
    }
    return excerpts;
}

void excerpts_deinit(excerpt_vector *excerpts)
{
    vector_for_each (excerpt, excerpts)
        vector_deinit(&excerpt->lines);
    vector_deinit(excerpts);
}
