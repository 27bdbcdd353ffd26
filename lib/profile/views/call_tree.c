#include "profile/views/call_tree.h"

#include <string.h>

#include "base/alloc.h"

static uint32_t child_labelled(struct call_tree *tree, uint32_t parent, uint32_t label, enum node_kind kind,
                               uint32_t source)
{
    uint64_t *child = map_slot(&tree->children, (uint64_t)parent << 32 | label);
    if (!*child) {
        *child = tree->nodes.count;
        uint32_t depth = tree->nodes.items[parent].depth + 1;
        vector_push(&tree->nodes,
                    {.parent = parent, .label = label, .source = source, .depth = depth, .kind = kind});
    }
    return (uint32_t)*child;
}

uint32_t call_tree_add_label(struct call_tree *tree, const struct frame *frame, const char *text)
{
    AUTO_TEXT key = {0};
    text_append(&key, text);
    if (tree->style.modules_apart && (frame->module || frame->file)) {
        text_append_char(&key, '\0');
        /* A script has no module but its file. */
        text_append(&key, frame->module ? profile_module_name(tree->profile, frame->module)
                                        : profile_string(tree->profile, frame->file));
    }
    if (tree->style.lines_apart)
        text_printf(&key, "%c%u:%u", '\0', frame->file, frame->line);
    return string_table_add_bytes(&tree->labels, key.data, key.length);
}

uint32_t call_tree_frame_label(struct call_tree *tree, uint32_t frame)
{
    uint64_t *id = map_slot(&tree->frame_labels, frame);
    if (!*id) {
        AUTO_TEXT label = {0};
        append_frame_label(&label, tree->profile, &tree->profile->frames.items[frame], tree->style);
        *id = call_tree_add_label(tree, &tree->profile->frames.items[frame], label.data);
    }
    return (uint32_t)*id;
}

/* The node under which the thread's frames go. */
static uint32_t thread_node(struct call_tree *tree, uint32_t thread)
{
    const struct profile_thread *row = &tree->profile->threads.items[thread];
    if (thread_is_stand_in(row) && !tree->style.threads_apart)
        return 0;
    AUTO_TEXT label = {0};
    uint32_t parent = 0;
    if (tree->style.processes && row->pid) {
        append_process_label(&label, tree->profile, thread, tree->style);
        parent = child_labelled(tree, 0, string_table_add(&tree->labels, label.data), NODE_PROCESS, thread);
        text_truncate(&label, 0);
    }
    append_thread_label(&label, tree->profile, thread, tree->style);
    return child_labelled(tree, parent, string_table_add(&tree->labels, label.data), NODE_THREAD, thread);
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
            uint32_t frame = stacks[stack].frame;
            node = child_labelled(tree, node, call_tree_frame_label(tree, frame), NODE_FRAME, frame);
            *map_slot(&placed, thread_key | stack) = node;
        }
        /* A sample with neither a thread nor a frame still needs a node. */
        node = node ?: child_labelled(tree, 0, tree->nodes.items[0].label, NODE_THREAD, row->thread);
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
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->label, b->label) ?: COMPARE(a->node, b->node);
}

static void link_children(struct call_tree *tree, bool by_weight)
{
    struct call_node *nodes = tree->nodes.items;
    VECTOR(struct sibling) order = {0};
    nodes[0].first_child = 0;
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        nodes[i].first_child = 0;
        vector_push(&order, {.weight = by_weight ? nodes[i].total : 0,
                             .label = call_tree_label(tree, i),
                             .parent = nodes[i].parent,
                             .node = i});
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
    map_deinit(&tree->frame_labels);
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

uint32_t *call_tree_label_lengths(const struct call_tree *tree)
{
    uint32_t count = string_table_count(&tree->labels), *lengths = xcalloc(count, sizeof *lengths);
    for (uint32_t label = 0; label < count; label++)
        lengths[label] = (uint32_t)strlen(string_table_get(&tree->labels, label));
    return lengths;
}

const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    const struct call_node *row = &tree->nodes.items[node];
    return row->kind == NODE_FRAME ? &tree->profile->frames.items[row->source] : NULL;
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
