/* Folded text, in the byte order of its lines, written from the tree so that only one line is held. */
#include "format/folded.h"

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

struct folder {
    const struct call_tree *tree;
    const uint64_t *before;
    struct string_table leaves;
    VECTOR(struct continuation) pending; /* The next line's is last. */
};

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

static void push_children(struct folder *folder, uint32_t parent, size_t prefix_length)
{
    const struct call_node *nodes = folder->tree->nodes.items;
    /* By leaf, since joining can make two alike. */
    CLEANUP(map_deinit) struct map counts = {0};
    CLEANUP(map_deinit) struct map counts_before = {0};
    size_t first = folder->pending.count;
    for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        const char *label = call_tree_label(folder->tree, child);
        if (nodes[child].self || (folder->before && folder->before[child])) {
            uint32_t leaf = add_leaf_label(&folder->leaves, label);
            *map_slot(&counts, leaf) += nodes[child].self;
            if (folder->before)
                *map_slot(&counts_before, leaf) += folder->before[child];
        }
        if (nodes[child].first_child)
            vector_push(&folder->pending,
                        {.text = xasprintf("%s;", label), .prefix_length = prefix_length, .node = child});
    }
    map_for_each (count, &counts) {
        struct text leaf = {0};
        text_append(&leaf, string_table_get(&folder->leaves, (uint32_t)count->key));
        if (folder->before)
            text_printf(&leaf, " %" PRIu64, *map_slot(&counts_before, count->key));
        text_printf(&leaf, " %" PRIu64 "\n", count->value);
        vector_push(&folder->pending, {.text = text_take(&leaf), .prefix_length = prefix_length});
    }
    size_t added = folder->pending.count - first;
    if (added > 1)
        qsort(folder->pending.items + first, added, sizeof *folder->pending.items, compare_backwards);
}

static double measure(const struct call_tree *tree, const uint64_t *before)
{
    AUTO_FREE uint32_t *label_lengths = call_tree_label_lengths(tree);
    AUTO_FREE uint64_t *line_lengths = xcalloc(tree->nodes.count, sizeof *line_lengths);
    double size = 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        line_lengths[i] = line_lengths[node->parent] + label_lengths[node->label] + 1;
        size += node->self || (before && before[i]) ? (double)line_lengths[i] + 2 : 0;
    }
    return size;
}

struct error *write_folded_lines(const struct call_tree *tree, const uint64_t *before, uint64_t size_limit,
                                 FILE *stream)
{
    TRY(check_output_size(measure(tree, before), size_limit));
    struct folder folder = {.tree = tree, .before = before};
    AUTO_TEXT line = {0};
    push_children(&folder, 0, 0);
    while (folder.pending.count) {
        struct continuation next = folder.pending.items[--folder.pending.count];
        text_truncate(&line, next.prefix_length);
        text_append(&line, next.text);
        free(next.text);
        if (ferror(stream))
            continue;
        if (next.node)
            push_children(&folder, next.node, line.length);
        else
            fwrite(line.data, 1, line.length, stream);
    }
    vector_deinit(&folder.pending);
    string_table_deinit(&folder.leaves);
    return NULL;
}

struct error *write_folded(const struct report *report, FILE *stream)
{
    struct label_style style = report->style;
    style.folded = true;
    AUTO_CALL_TREE tree;
    call_tree_init(&tree, report->profile, &report->tally, style);
    return write_folded_lines(&tree, NULL, report->size_limit, stream);
}
