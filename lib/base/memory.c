#include "base/memory.h"

#include <string.h>

#include "base/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "memory_read_word needs a little-endian host");

char *memory_read_string(struct memory *memory, uint64_t address, size_t limit)
{
    AUTO_TEXT string = {0};
    while (string.length <= limit) {
        char piece[128];
        size_t size = memory->read(memory, address + string.length, piece, sizeof piece);
        size_t length = strnlen(piece, size);
        text_append_bytes(&string, piece, length);
        if (length < size)
            return string.length <= limit ? text_take(&string) : NULL;
        if (!size)
            break;
    }
    return NULL;
}

static const uint8_t *borrow_from_block(struct memory *memory, uint64_t address, size_t *size)
{
    const struct memory_block *block = CONTAINER_OF(memory, struct memory_block, memory);
    uint64_t offset = address - block->address;
    *size = offset < block->size ? block->size - (size_t)offset : 0;
    return *size ? block->bytes + offset : NULL;
}

static size_t read_block(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    size_t available;
    const uint8_t *bytes = borrow_from_block(memory, address, &available);
    size = MIN(size, available);
    if (size)
        memcpy(buffer, bytes, size);
    return size;
}

struct memory_block memory_block_over(uint64_t address, const void *bytes, size_t size)
{
    return (struct memory_block){.memory = {.read = read_block, .borrow = borrow_from_block},
                                 .address = address,
                                 .bytes = bytes,
                                 .size = size};
}
