#include "profile/views/call_tree.h"

#include <string.h>

#include "base/alloc.h"

static void replace_semicolons(struct text *label)
{
    for (char *at = label->data; (at = strchr(at, ';'));)
        *at = ':';
}

void append_frame_label(struct text *label, const struct profile *profile, const struct frame *frame,
                        struct label_style style)
{
    text_append(label, frame->name ? profile_string(profile, frame->name) : UNKNOWN_FRAME_NAME);
    /* Names read from folded text keep their annotation, for folded text alone. */
    const char *annotation = frame->inlined ? "_[i]" : frame->kind == FRAME_MANAGED ? "_[j]" : "";
    bool was_annotated = *annotation && ends_with(label->data, annotation);
    if (was_annotated)
        text_truncate(label, label->length - strlen(annotation));
    if (style.lines && frame->file && frame->line)
        text_printf(label, " (%s:%u)", path_basename(profile_string(profile, frame->file)), frame->line);
    if (style.annotate || (was_annotated && style.folded) || !label->length)
        text_append(label, annotation);
    if (style.folded)
        replace_semicolons(label);
}

void append_thread_label(struct text *label, const struct profile *profile, uint32_t thread,
                         struct label_style style)
{
    const struct profile_thread *row = &profile->threads.items[thread];
    text_append(label, row->name ? profile_string(profile, row->name) : "[unnamed]");
    if (style.threads_apart && row->id)
        text_printf(label, " (%sthread %d)", row->is_main ? "main " : "", row->id);
    if (style.folded)
        replace_semicolons(label);
}

static uint32_t child_labelled(struct call_tree *tree, uint32_t parent, uint32_t label, uint32_t source)
{
    uint64_t *child = map_slot(&tree->children, (uint64_t)parent << 32 | label);
    if (!*child) {
        *child = tree->nodes.count;
        uint32_t depth = tree->nodes.items[parent].depth + 1;
        vector_push(&tree->nodes, {.parent = parent, .label = label, .source = source, .depth = depth});
    }
    return (uint32_t)*child;
}

static uint32_t frame_node(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    uint64_t *id = map_slot(&tree->frame_labels, frame);
    if (!*id) {
        AUTO_TEXT label = {0};
        append_frame_label(&label, tree->profile, &tree->profile->frames.items[frame], tree->style);
        *id = string_table_add(&tree->labels, label.data);
    }
    return child_labelled(tree, parent, (uint32_t)*id, frame);
}

static uint32_t thread_node(struct call_tree *tree, uint32_t thread)
{
    AUTO_TEXT label = {0};
    append_thread_label(&label, tree->profile, thread, tree->style);
    return child_labelled(tree, 0, string_table_add(&tree->labels, label.data), thread);
}

static void add_rows(struct call_tree *tree, const struct tally *tally)
{
    const struct stack_node *stacks = tree->profile->stacks.items;
    AUTO_FREE uint32_t *thread_nodes = xcalloc(tree->profile->threads.count, sizeof *thread_nodes);
    CLEANUP(map_deinit) struct map placed = {0}; /* From a thread's node and a stack to the stack's node. */
    VECTOR(uint32_t) unplaced = {0};
    vector_for_each (row, &tally->rows) {
        if (!thread_nodes[row->thread])
            thread_nodes[row->thread] = thread_node(tree, row->thread);
        uint32_t node = thread_nodes[row->thread];
        uint64_t thread_key = (uint64_t)node << 32;
        for (uint32_t stack = row->stack; stack; stack = stacks[stack].parent) {
            const uint64_t *known = map_find(&placed, thread_key | stack);
            if (known) {
                node = (uint32_t)*known;
                break;
            }
            vector_push(&unplaced, stack);
        }
        while (unplaced.count) {
            uint32_t stack = unplaced.items[--unplaced.count];
            node = frame_node(tree, node, stacks[stack].frame);
            *map_slot(&placed, thread_key | stack) = node;
        }
        tree->nodes.items[node].self += row->weight;
        vector_push(&tree->row_nodes, node);
    }
    vector_deinit(&unplaced);
}

struct sibling {
    uint64_t weight;
    const char *label;
    uint32_t parent, node;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->label, b->label);
}

static void link_children(struct call_tree *tree, bool by_weight)
{
    struct call_node *nodes = tree->nodes.items;
    VECTOR(struct sibling) order = {0};
    nodes[0].first_child = 0;
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        nodes[i].first_child = 0;
        vector_push(&order, {by_weight ? nodes[i].total : 0, call_tree_label(tree, i), nodes[i].parent, i});
    }
    vector_sort(&order, compare_siblings);
    while (order.count) {
        const struct sibling *last = &order.items[--order.count];
        nodes[last->node].next_sibling = nodes[last->parent].first_child;
        nodes[last->parent].first_child = last->node;
    }
    vector_deinit(&order);
}

void call_tree_init(struct call_tree *tree, const struct profile *profile, const struct tally *tally,
                    struct label_style style)
{
    *tree = (struct call_tree){.profile = profile, .style = style};
    vector_push(&tree->nodes, {.label = string_table_add(&tree->labels, "all")});
    add_rows(tree, tally);
    map_deinit(&tree->children);
    map_deinit(&tree->frame_labels);
    for (size_t i = tree->nodes.count; i-- > 1;) {
        struct call_node *node = &tree->nodes.items[i];
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
    link_children(tree, true);
}

void call_tree_deinit(struct call_tree *tree)
{
    string_table_deinit(&tree->labels);
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->row_nodes);
}

void call_tree_sort_by_label(struct call_tree *tree)
{
    link_children(tree, false);
}

const char *call_tree_label(const struct call_tree *tree, uint32_t node)
{
    return string_table_get(&tree->labels, tree->nodes.items[node].label);
}

const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *row = &tree->nodes.items[node];
    return row->depth > 1 ? &tree->profile->frames.items[row->source] : NULL;
}

uint32_t call_tree_skip(const struct call_tree *tree, uint32_t node)
{
    while (node && !tree->nodes.items[node].next_sibling)
        node = tree->nodes.items[node].parent;
    return tree->nodes.items[node].next_sibling;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node)
{
    uint32_t child = tree->nodes.items[node].first_child;
    return child ? child : call_tree_skip(tree, node);
}
