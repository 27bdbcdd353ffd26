/* Folded text, in the byte order of its lines, written from the tree so that only one line is held. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "format/format.h"

/* What may follow a line's prefix: "leaf COUNT", or "caller;" and then the lines of `node`. */
struct continuation {
    char *text;
    size_t prefix_length;
    uint32_t node; /* 0 for a leaf. */
};

typedef VECTOR(struct continuation) continuation_stack;

/* The length of the white space, as Perl sees it, that ends at `end`. */
static size_t space_before(const char *start, const char *end)
{
    static const char *const spaces[] = {" ",      "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
                                         "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
                                         "\u2009", "\u200a", "\u202f", "\u205f", "\u3000"};
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
        size_t length = strlen(spaces[i]);
        if ((size_t)(end - start) >= length && memcmp(end - length, spaces[i], length) == 0)
            return length;
    }
    return 0;
}

/* flamegraph.pl would take the number in "worker 1" for a second count. */
static uint32_t add_leaf_label(struct string_table *leaves, const char *label)
{
    const char *number = label + strlen(label);
    int points = 0;
    for (; number > label && strchr("0123456789.", number[-1]); number--)
        points += number[-1] == '.';
    size_t space = *number && *number != '.' && points <= 1 ? space_before(label, number) : 0;
    if (!space)
        return string_table_add(leaves, label);
    AUTO_FREE char *joined = xasprintf("%.*s_%s", (int)(number - space - label), label, number);
    return string_table_add(leaves, joined);
}

static int compare_backwards(const void *left, const void *right)
{
    return strcmp(((const struct continuation *)right)->text, ((const struct continuation *)left)->text);
}

static void push_children(const struct call_tree *tree, uint32_t parent, size_t prefix_length,
                          struct string_table *leaves, continuation_stack *pending)
{
    const struct call_node *nodes = tree->nodes.items;
    CLEANUP(map_deinit) struct map counts = {0}; /* Joining can make two leaves alike. */
    size_t first = pending->count;
    for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        const char *label = call_tree_label(tree, child);
        if (nodes[child].self)
            *map_slot(&counts, add_leaf_label(leaves, label)) += nodes[child].self;
        if (nodes[child].first_child)
            vector_push(pending, {xasprintf("%s;", label), prefix_length, child});
    }
    map_for_each (count, &counts) {
        const char *label = string_table_get(leaves, (uint32_t)count->key);
        vector_push(pending, {xasprintf("%s %" PRIu64 "\n", label, count->value), prefix_length, 0});
    }
    if (pending->count > first + 1)
        qsort(pending->items + first, pending->count - first, sizeof *pending->items, compare_backwards);
}

void write_folded(const struct report *report, FILE *stream)
{
    struct label_style style = report->style;
    style.folded = true;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, report->tally, style);
    CLEANUP(string_table_deinit) struct string_table leaves = {0};
    AUTO_TEXT line = {0};
    continuation_stack pending = {0};
    push_children(&tree, 0, 0, &leaves, &pending);
    while (pending.count) {
        struct continuation next = pending.items[--pending.count];
        text_truncate(&line, next.prefix_length);
        text_append(&line, next.text);
        free(next.text);
        if (ferror(stream))
            continue;
        if (next.node)
            push_children(&tree, next.node, line.length, &leaves, &pending);
        else
            fwrite(line.data, 1, line.length, stream);
    }
    vector_deinit(&pending);
}
