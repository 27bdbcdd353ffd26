#include "profile/views/functions.h"

#include <string.h>

#include "base/alloc.h"

static int compare_names(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    return strcmp(a->label, b->label) ?: COMPARE(a->node, b->node);
}

static int compare_self(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: compare_names(a, b);
}

static int compare_total(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    return COMPARE(b->total, a->total) ?: compare_self(a, b);
}

struct label_state {
    uint32_t row;       /* From 1. */
    uint32_t outermost; /* The last node that was counted in the total. */
};

void function_table_init(function_table *table, const struct call_tree *tree, enum function_order order)
{
    static int (*const comparisons[])(const void *, const void *) = {
        [ORDER_BY_SELF] = compare_self, [ORDER_BY_TOTAL] = compare_total, [ORDER_BY_NAME] = compare_names};
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE struct label_state *states = xcalloc(string_table_count(&tree->labels), sizeof *states);
    AUTO_FREE uint32_t *path = xcalloc(tree->nodes.count, sizeof *path); /* By depth. */
    *table = (function_table){0};
    for (uint32_t id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        const struct call_node *node = &nodes[id];
        path[node->depth] = id;
        if (node->kind == NODE_THREAD && !node->self)
            continue;
        struct label_state *state = &states[node->label];
        if (!state->row) {
            vector_push(table, {.label = call_tree_label(tree, id), .node = id});
            state->row = (uint32_t)table->count;
        }
        struct function_row *row = &table->items[state->row - 1];
        uint32_t outer_depth = nodes[state->outermost].depth;
        row->self += node->self;
        if (node->kind == NODE_THREAD) {
            row->total += node->self;
        } else if (!state->outermost || outer_depth > node->depth || path[outer_depth] != state->outermost) {
            row->total += node->total;
            state->outermost = id;
        }
    }
    vector_sort(table, comparisons[order]);
}

void function_table_deinit(function_table *table)
{
    vector_deinit(table);
}
