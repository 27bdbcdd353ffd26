/*
 * Objects in V8's heap. A pointer to one has its lowest bit set; a small integer has its value in the upper
 * half. The collector may have moved or freed any of them, so each is checked by its type, and 0 stands for
 * a failure throughout.
 */
#pragma once

#include "base/text.h"
#include "runtime/v8/layout.h"

struct v8_heap {
    const struct v8_layout *layout;
    struct memory *memory;
};

typedef VECTOR(uint8_t) v8_bytes;

static inline bool v8_is_pointer(uint64_t word)
{
    return word & 1;
}

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* Of a FixedArray or the like. A weak reference is made a plain one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index);
/* Its instance type, or -1. Where the collector has left a forwarding address, `object` follows it. */
int32_t v8_type(const struct v8_heap *heap, uint64_t *object);
/* The object, where it is now, if it has that type. */
uint64_t v8_cast(const struct v8_heap *heap, uint64_t object, int32_t type);
uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array);
/* Fills `bytes` from a ByteArray; or leaves it empty. */
void v8_byte_array(const struct v8_heap *heap, uint64_t array, v8_bytes *bytes);

/* Takes a piece of a string, in units of one or two bytes. */
typedef void v8_string_callback(void *context, const uint8_t *units, size_t count, unsigned width);

/* Gives up to `limit` characters, in order. False where it is no string, or a part cannot be read. */
bool v8_string_pieces(const struct v8_heap *heap, uint64_t string, uint32_t limit,
                      v8_string_callback *callback, void *context);
/* Appends it as UTF-8, cut where it is very long. */
bool v8_string(const struct v8_heap *heap, uint64_t string, struct text *text);
