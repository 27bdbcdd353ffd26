/*
 * Mono writes its perf map through stdio and never flushes it, so the file lacks the newest methods: in a
 * small program, all that matter. This reads them from the buffer, where the C library is glibc.
 */
#pragma once

#include "runtime/mono/jit/code_cache.h"

/* Start with the first field. */
struct unflushed_map {
    struct space *space;
    uint64_t stream_list; /* The address of _IO_list_all, or 0. */
    uint64_t generation;
    bool is_current; /* Clear it to have the buffer read again. */
    struct text lines;
};

void unflushed_map_deinit(struct unflushed_map *map);
/* Sets the bounds, and a name for the caller to free. */
bool unflushed_map_find(struct unflushed_map *map, uint64_t address, struct mono_code *code);
