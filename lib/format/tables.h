/* What the plain-text tables share. */
#pragma once

#include <stdio.h>

#include "format/report.h"
#include "profile/views/functions.h"

/* Appends "  (in libc.so.6)" or "  (inlined)" where the node's frame has that to say. */
void append_origin(struct text *line, const struct call_tree *tree, uint32_t node);
/* How many columns a count of up to `largest` needs. */
int count_width(uint64_t largest);
void append_function_heading(struct text *line, const struct call_tree *tree);
void append_function_row(struct text *line, const struct call_tree *tree, const struct function_row *row);
/* The report's, with like-named functions of different modules apart. */
struct label_style function_style(const struct report *report);
/* The flat table's heading and its first rows. */
void write_function_table(const struct report *report, size_t row_limit, FILE *stream);
