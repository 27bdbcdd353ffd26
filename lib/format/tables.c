#include "format/tables.h"

#include <inttypes.h>

void append_origin(struct text *line, const struct call_tree *tree, uint32_t node)
{
    const struct frame *frame = call_tree_frame(tree, node);
    if (frame && frame->inlined)
        text_append(line, "  (inlined)");
    else if (frame && frame->module && !frame->nameless)
        text_printf(line, "  (in %s)", profile_module_name(tree->profile, frame->module));
}

int count_width(uint64_t largest)
{
    int digits = snprintf(NULL, 0, "%" PRIu64, largest);
    return MAX(digits, 7);
}

void append_function_heading(struct text *line, const struct call_tree *tree)
{
    int width = count_width(tree->nodes.items[0].total);
    text_printf(line, "%*s  Self%% %*s Total%%  Function", width, "Self", width, "Total");
}

void append_function_row(struct text *line, const struct call_tree *tree, const struct function_row *row)
{
    uint64_t whole = tree->nodes.items[0].total;
    int width = count_width(whole);
    text_printf(line, "%*" PRIu64 " %5.1f%% %*" PRIu64 " %5.1f%%  %s", width, row->self,
                percent(row->self, whole), width, row->total, percent(row->total, whole), row->label);
    append_origin(line, tree, row->node);
}

struct label_style function_style(const struct report *report)
{
    struct label_style style = report->style;
    style.modules_apart = true;
    return style;
}

void write_function_table(const struct report *report, size_t row_limit, FILE *stream)
{
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, function_style(report));
    CLEANUP(function_table_deinit) function_table table;
    function_table_init(&table, &tree, ORDER_BY_SELF);
    AUTO_TEXT line = {0};
    append_function_heading(&line, &tree);
    fprintf(stream, "%s\n", line.data);
    for (size_t i = 0; i < MIN(table.count, row_limit) && !ferror(stream); i++) {
        text_truncate(&line, 0);
        append_function_row(&line, &tree, &table.items[i]);
        fprintf(stream, "%s\n", line.data);
    }
}
