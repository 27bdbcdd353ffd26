/* Self and total weight for each source line of each function, with the lines around them. */
#pragma once

#include "format/report.h"
#include "format/source_files.h"
#include "profile/views/functions.h"

struct listed_line {
    uint32_t number;
    uint64_t self, total; /* Both 0 for a line that is only context. */
};

/* The part of one function that lies in one file. */
struct excerpt {
    const char *path;
    const struct source_file *file;   /* Or NULL, and then there is no context. */
    VECTOR(struct listed_line) lines; /* In order, with gaps. */
};

typedef VECTOR(struct excerpt) excerpt_vector;

struct source_listing {
    struct source_files files;
    VECTOR(struct weighed_line) lines; /* By function, file and line. */
    struct map first_lines;            /* From a function's label to the index of its first. */
};

/* `functions` is a tree of the same report, whose labels say what counts as one function. */
void source_listing_init(struct source_listing *listing, const struct report *report,
                         struct call_tree *functions);
void source_listing_deinit(struct source_listing *listing);
/* Empty where no frame of the function has a line. */
excerpt_vector source_listing_excerpts(struct source_listing *listing, uint32_t label);
void excerpts_deinit(excerpt_vector *excerpts);
