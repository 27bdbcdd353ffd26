/* What the parts of the page's writer share. page/profile.js describes the JSON that they write. */
#pragma once

#include <stdio.h>

#include "format/comparison.h"

struct page {
    const struct report *report;
    const struct profile *profile;
    const struct comparison *comparison; /* Or NULL. */
    FILE *stream;
    struct call_tree tree; /* Its labels go on to hold the page's other strings. */
};

/* Each writes a comma and one or two members. */
void page_put_stalls(struct page *page);
void page_put_locks(struct page *page);
void page_put_sources(struct page *page);
