/* The hottest functions, with their samples beside each source line. */
#include <inttypes.h>

#include "format/format.h"
#include "format/source_listing.h"
#include "format/tables.h"

enum { MAX_FUNCTIONS = 20, MAX_BARE_LINES = 5 };

static int compare_heat(const void *left, const void *right)
{
    const struct listed_line *a = left, *b = right;
    return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(a->number, b->number);
}

/* Without their text, only the hottest lines say anything. */
static void keep_hottest(struct excerpt *excerpt)
{
    vector_sort(&excerpt->lines, compare_heat);
    excerpt->lines.count = MIN(excerpt->lines.count, MAX_BARE_LINES);
}

static void write_excerpt(const struct excerpt *excerpt, uint64_t whole, FILE *stream)
{
    int width = count_width(whole);
    fprintf(stream, "%*s  Self%% %*s Total%%   Line  %s%s\n", width, "Self", width, "Total", excerpt->path,
            !excerpt->file            ? "  (not found; give its folder with --symbols)"
            : excerpt->file->is_newer ? "  (changed since the recording)"
                                      : "");
    vector_for_each (line, &excerpt->lines) {
        AUTO_TEXT text = {0};
        if (excerpt->file)
            source_file_append_line(excerpt->file, line->number, &text);
        if (excerpt->file && line > excerpt->lines.items && line[-1].number + 1 < line->number)
            fprintf(stream, "%*s\n", 2 * width + 22, "...");
        if (line->total)
            fprintf(stream, "%*" PRIu64 " %5.1f%% %*" PRIu64 " %5.1f%%", width, line->self,
                    percent(line->self, whole), width, line->total, percent(line->total, whole));
        else
            fprintf(stream, "%*s", 2 * width + 15, "");
        fprintf(stream, " %6u%s%s\n", line->number, text.length ? "  " : "", text_string(&text));
    }
}

static void write_function(const struct call_tree *tree, const struct function_row *row,
                           excerpt_vector *excerpts, FILE *stream)
{
    uint64_t whole = tree->nodes.items[0].total, placed = 0;
    AUTO_TEXT origin = {0};
    append_origin(&origin, tree, row->node);
    fprintf(stream, "\n%s%s: self %" PRIu64 " (%.1f%%), total %" PRIu64 " (%.1f%%)\n", row->label,
            text_string(&origin), row->self, percent(row->self, whole), row->total,
            percent(row->total, whole));
    vector_for_each (excerpt, excerpts) {
        if (!excerpt->file)
            keep_hottest(excerpt);
        write_excerpt(excerpt, whole, stream);
        vector_for_each (line, &excerpt->lines)
            placed += line->self;
    }
    const struct frame *frame = call_tree_frame(tree, row->node);
    if (!excerpts->count && frame && frame_kind_is_code(frame->kind))
        fputs("  No line numbers.\n", stream);
    else if (excerpts->count && placed < row->self)
        fprintf(stream, "%*" PRIu64 " %5.1f%% elsewhere in it\n", count_width(whole), row->self - placed,
                percent(row->self - placed, whole));
}

struct error *write_source(const struct report *report, FILE *stream)
{
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally,
                   (struct label_style){.annotate = report->style.annotate,
                                        .merge_threads = report->style.merge_threads,
                                        .modules_apart = true});
    CLEANUP(function_table_deinit) function_table table;
    function_table_init(&table, &tree, ORDER_BY_SELF);
    CLEANUP(source_listing_deinit) struct source_listing listing;
    source_listing_init(&listing, report, &tree);
    AUTO_FREE char *description = report_describe(report);
    fprintf(stream, "%s\n%s\n", report_title(report), description);
    if (!listing.lines.count)
        fputs(
            "No frame has a line number. They come from a recording of code built with debug information.\n",
            stream);
    size_t count = 0;
    for (size_t i = 0; i < table.count && count < MAX_FUNCTIONS; i++) {
        const struct function_row *row = &table.items[i];
        CLEANUP(excerpts_deinit)
        excerpt_vector excerpts = source_listing_excerpts(&listing, tree.nodes.items[row->node].label);
        /* A mere caller is worth its place only with its source. */
        if (row->self || (excerpts.count && excerpts.items[0].file)) {
            write_function(&tree, row, &excerpts, stream);
            count++;
        }
    }
    return NULL;
}
