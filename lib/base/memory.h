/* An address space that can be read: a live process, a copied stack, a file's segments or a test's array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory {
    /* Returns how many bytes, from the first on, could be read. */
    size_t (*read)(struct memory *self, uint64_t address, void *buffer, size_t size);
    /* Lends the bytes from an address on, where they are at hand, and sets their number. May be NULL. */
    const uint8_t *(*borrow)(struct memory *self, uint64_t address, size_t *size);
};

static inline bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return memory->read(memory, address, buffer, size) == size;
}

/* A little-endian integer of 1 to 8 bytes. */
static inline bool memory_read_word(struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    *value = 0;
    return memory_read(memory, address, value, size);
}

/* A string for the caller to free; NULL where it is unreadable or longer than `limit`. */
char *memory_read_string(struct memory *memory, uint64_t address, size_t limit);

/* Bytes of ours that stand for a range of the target's. */
struct memory_block {
    struct memory memory;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct memory_block memory_block_over(uint64_t address, const void *bytes, size_t size);
