/* The runtime's array of distinct unwind programs, to which each table entry has an index. */
#pragma once

#include "base/map.h"
#include "runtime/common/remote.h"
#include "runtime/mono/binary.h"

struct unwind_program {
    size_t size;
    uint8_t ops[];
};

/* Start with the first two fields. */
struct unwind_store {
    struct remote *remote;
    const struct arch *arch;
    uint64_t variable;  /* That points at the array; 0 where it was not found. */
    bool holds_lengths; /* Its elements are a length and a pointer, not a pointer to a length and the ops. */
    struct map programs;
};

void unwind_store_deinit(struct unwind_store *store);
/* Looks in a range for a pointer that leads to a program for each index up to `highest`. */
bool unwind_store_locate(struct unwind_store *store, uint64_t start, uint64_t end, uint32_t highest);
/* Lasts as long as the store. NULL where there is none. */
const struct unwind_program *unwind_store_get(struct unwind_store *store, uint32_t index);
