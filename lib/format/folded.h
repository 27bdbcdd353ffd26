/* Folded lines, for one profile or the difference of two. */
#pragma once

#include <stdio.h>

#include "profile/views/call_tree.h"

/* The tree has the folded style. `before`, unless NULL, has a first count for each node. */
struct error *write_folded_lines(const struct call_tree *tree, const uint64_t *before, uint64_t size_limit,
                                 FILE *stream);
