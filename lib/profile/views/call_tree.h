/*
 * Stacks merged by what the user sees of them: frames with the same label become one node. Under the root
 * come processes if the style asks for them, then threads, then frames. A node's index is above its parent's,
 * so no walk needs recursion.
 */
#pragma once

#include "profile/views/labels.h"
#include "profile/views/tally.h"

enum node_kind { NODE_ROOT, NODE_PROCESS, NODE_THREAD, NODE_FRAME };

struct call_node {
    uint32_t parent, first_child, next_sibling; /* 0 for none. */
    uint32_t label;
    uint32_t source;     /* The first frame, or else thread, that had this label here. */
    uint32_t depth : 30; /* 0 for the root. */
    uint32_t kind : 2;
    uint64_t self, total;
};

struct call_tree {
    const struct profile *profile;
    struct label_style style;
    struct string_table labels; /* What tells two like labels apart follows their NUL. */
    VECTOR(struct call_node) nodes;
    VECTOR(uint32_t) row_nodes; /* Where each row of the tally ends. */
    struct map children, frame_labels;
};

#define AUTO_CALL_TREE CLEANUP(call_tree_deinit) struct call_tree

/* Children come out heaviest first, and by label among equals. */
void call_tree_init(struct call_tree *tree, const struct profile *profile, const struct tally *tally,
                    struct label_style style);
void call_tree_deinit(struct call_tree *tree);
void call_tree_sort_by_label(struct call_tree *tree);
const char *call_tree_label(const struct call_tree *tree, uint32_t node);
/* By label, for the caller to free. */
uint32_t *call_tree_label_lengths(const struct call_tree *tree);
/* Adds a label that is the frame's but for its text. */
uint32_t call_tree_add_label(struct call_tree *tree, const struct frame *frame, const char *text);
/* The label that a frame has, or would have, in this tree. */
uint32_t call_tree_frame_label(struct call_tree *tree, uint32_t frame);
/* NULL for the root, processes and threads. */
const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node);
/* The node after this one, parents before children; 0 after the last. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);
/* The same, but past the node's descendants. */
uint32_t call_tree_skip(const struct call_tree *tree, uint32_t node);
