/*
 * Stacks merged by what the user sees of them: frames with the same label become one node. The root's
 * children are threads. A node's index is above its parent's, so no walk needs recursion.
 */
#pragma once

#include "base/text.h"
#include "profile/views/tally.h"

struct label_style {
    bool lines;         /* name (file:line) */
    bool annotate;      /* name_[j] and name_[i] */
    bool folded;        /* No semicolons. */
    bool threads_apart; /* Threads of one name keep a node each, labelled with their ids. */
};

struct call_node {
    uint32_t parent, first_child, next_sibling; /* 0 for none. */
    uint32_t label;
    uint32_t source; /* The first frame, or at depth 1 the first thread, that had this label here. */
    uint32_t depth;  /* 0 for the root, 1 for a thread. */
    uint64_t self, total;
};

struct call_tree {
    const struct profile *profile;
    struct label_style style;
    struct string_table labels;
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
/* NULL for the root and for threads. */
const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node);
/* The node after this one, parents before children; 0 after the last. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);
/* The same, but past the node's descendants. */
uint32_t call_tree_skip(const struct call_tree *tree, uint32_t node);

void append_frame_label(struct text *label, const struct profile *profile, const struct frame *frame,
                        struct label_style style);
void append_thread_label(struct text *label, const struct profile *profile, uint32_t thread,
                         struct label_style style);
