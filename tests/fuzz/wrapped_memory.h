/* A heap whose addresses wrap round, so that every pointer leads somewhere. Its reads are limited. */
#pragma once

#include "base/memory.h"
#include "base/util.h"

struct wrapped_memory {
    struct memory memory;
    const uint8_t *data;
    size_t size, bytes_left;
};

static inline size_t read_wrapped(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct wrapped_memory *wrapped = CONTAINER_OF(memory, struct wrapped_memory, memory);
    if (size > wrapped->bytes_left)
        return 0;
    wrapped->bytes_left -= size;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = wrapped->data[(address + i) % wrapped->size];
    return size;
}
