/* LEB128 integers, as recordings and pprof both write them. */
#pragma once

#include <stdint.h>

#include "base/text.h"

static inline void append_varint(struct text *bytes, uint64_t value)
{
    uint8_t encoded[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        encoded[size++] = (uint8_t)(value | 0x80);
    encoded[size++] = (uint8_t)value;
    text_append_bytes(bytes, encoded, size);
}

/* Turns a wrapping difference of 0, -1, 1, -2... into 0, 1, 2, 3... */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}
