/* Self and total weight by function, where a function is a label of a call tree. */
#pragma once

#include "profile/views/call_tree.h"

struct function_row {
    const char *label; /* The tree's. */
    uint32_t node;     /* The first with this label. */
    uint64_t self;
    uint64_t total; /* A sample counts once, however often it recurses. */
};

typedef VECTOR(struct function_row) function_table;

enum function_order { ORDER_BY_SELF, ORDER_BY_TOTAL, ORDER_BY_NAME };

/*
 * A sample with no frames goes under its thread's label, so that the self weights add up to the whole. A
 * process has a row if the tree has a node for it.
 */
void function_table_init(function_table *table, const struct call_tree *tree, enum function_order order);
void function_table_deinit(function_table *table);
