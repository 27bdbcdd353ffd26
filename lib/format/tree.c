/* A call tree for each thread, heaviest call first. */
#include <inttypes.h>

#include "format/format.h"
#include "format/tables.h"

/* Deeper lines state their depth instead, or the output would grow with its square. */
enum { MAX_INDENT = 128 };

/* As in macOS's sample, a column of marks leads the eye from a call to its next sibling. */
static void indent(struct text *line, const struct call_node *node, char marks[MAX_INDENT])
{
    uint32_t level = node->depth - 1;
    for (uint32_t i = 0; i < MIN(level, MAX_INDENT); i++)
        text_append_bytes(line, (char[]){marks[i], ' '}, 2);
    if (level > MAX_INDENT)
        text_printf(line, "[%u] ", level);
    if (level < MAX_INDENT)
        marks[level] = level && node->next_sibling ? "+!:|"[(level - 1) % 4] : ' ';
}

static double measure(const struct call_tree *tree)
{
    enum { FIGURES_SIZE = 25 };
    AUTO_FREE uint32_t *lengths = call_tree_label_lengths(tree);
    for (uint32_t id = 1, known = 0; id < tree->nodes.count; id++) {
        /* Labels are numbered as nodes first use them. */
        uint32_t label = tree->nodes.items[id].label;
        if (label > known) {
            AUTO_TEXT origin = {0};
            append_origin(&origin, tree, id);
            lengths[known = label] += (uint32_t)origin.length;
        }
    }
    double size = 0;
    vector_for_each (node, &tree->nodes)
        size += FIGURES_SIZE + 2 * MIN((uint32_t)node->depth, (uint32_t)MAX_INDENT) + lengths[node->label];
    return size;
}

struct error *write_tree(const struct report *report, FILE *stream)
{
    struct label_style style = function_style(report);
    style.threads_apart = true;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, style);
    TRY(check_output_size(measure(&tree), report->size_limit));
    AUTO_FREE char *description = report_describe(report);
    int width = count_width(report->tally.total);
    fprintf(stream, "%s\n%s\n", report_title(report), description);
    AUTO_TEXT line = {0};
    char marks[MAX_INDENT] = {0};
    for (uint32_t id = call_tree_next(&tree, 0); id && !ferror(stream); id = call_tree_next(&tree, id)) {
        const struct call_node *node = &tree.nodes.items[id];
        if (node->depth == 1)
            fprintf(stream, "\n%*s Total%% %*s  Call tree\n", width, "Total", width, "Self");
        text_truncate(&line, 0);
        indent(&line, node, marks);
        text_append(&line, call_tree_label(&tree, id));
        append_origin(&line, &tree, id);
        fprintf(stream, "%*" PRIu64 " %5.1f%% %*" PRIu64 "  %s\n", width, node->total,
                percent(node->total, report->tally.total), width, node->self, line.data);
    }
    return NULL;
}
