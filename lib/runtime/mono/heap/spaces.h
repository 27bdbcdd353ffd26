/*
 * Where SGen keeps objects (mono/sgen). New ones are in the nursery. Those that survive a collection move to
 * blocks of equal slots, and large ones stand alone. No symbol leads to any of these, so they are found by
 * their shapes among the runtime's variables.
 */
#pragma once

#include "runtime/common/remote.h"
#include "runtime/mono/binary.h"

enum { SMALL_OBJECT_LIMIT = 8000, OBJECT_ALIGNMENT = 8 };
/* MSBlockInfo, in sgen-marksweep.c. */
enum { BLOCK_SLOT_SIZE_OFFSET = 0, BLOCK_STATE_OFFSET = 4, BLOCK_BITS_END_OFFSET = 12, BLOCK_POINTERS = 3 };
enum block_state { BLOCK_SWEPT, BLOCK_MARKING, BLOCK_CHECKING, BLOCK_NEEDS_SWEEPING, BLOCK_SWEEPING };

struct heap_range {
    uint64_t start, end;
};

typedef VECTOR(struct heap_range) heap_range_vector;

/* Start with {0}. */
struct heap_spaces {
    VECTOR(uint64_t) blocks;
    uint32_t block_size;
    heap_range_vector large_objects;
    struct heap_range nursery;
    heap_range_vector unused; /* Parts of the nursery that hold only remains, in address order. */
};

/* Whether an object starts at that address. */
typedef bool object_test(void *context, uint64_t address);

/* `variables` are the words of the runtime's writable data. */
void heap_spaces_find(struct heap_spaces *spaces, struct remote *remote, const uint64_t *variables,
                      size_t count, object_test *is_object, void *context);
void heap_spaces_deinit(struct heap_spaces *spaces);
