/* The scattered bytes that are known of an address space. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "base/vector.h"

struct sparse_memory {
    struct memory memory;
    struct map lines;
    VECTOR(struct sparse_line *) touched; /* Since the last sparse_memory_take_changes. */
};

typedef void sparse_change_callback(void *context, uint64_t address, const uint8_t *bytes, size_t size);

void sparse_memory_init(struct sparse_memory *memory);
void sparse_memory_deinit(struct sparse_memory *memory);
/* Until the changes are taken, the first value of a byte stands: it is the one nearest to the sample. */
void sparse_memory_write(struct sparse_memory *memory, uint64_t address, const void *bytes, size_t size);
/* The callback may be NULL. */
void sparse_memory_take_changes(struct sparse_memory *memory, sparse_change_callback *callback,
                                void *context);
