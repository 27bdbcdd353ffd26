/* Named ranges of code, of which the newest wins where they overlap. Start with {0}. */
#pragma once

#include "base/map.h"
#include "base/string_table.h"

enum { CODE_TABLE_MAX_SIZE = 1 << 30 }; /* Of one range. */

struct code_entry {
    uint64_t start;
    uint32_t size : 31;
    uint32_t breaks_frame_chain : 1;
    uint32_t name; /* String id. */
};

struct code_link {
    uint32_t entry, next; /* `next` is an index + 1, or 0. */
};

/*
 * Each entry is listed in a grid whose cells are at least as large as it is, and so in two cells at most.
 * Adding and finding take constant time, in whatever order the ranges come.
 */
struct code_table {
    VECTOR(struct code_entry) entries; /* Oldest first. */
    VECTOR(struct code_link) links;
    struct map cells; /* The first link + 1. */
    uint32_t grids_in_use;
    struct string_table names;
};

void code_table_deinit(struct code_table *table);
/*
 * Entries are valid until the next addition. NULL for a range that is empty, too large, or runs past the end
 * of the address space.
 */
struct code_entry *code_table_add(struct code_table *table, uint64_t start, uint64_t size, const char *name);
/* NULL where nothing covers the address. */
const struct code_entry *code_table_find(const struct code_table *table, uint64_t address);
