/*
 * The bounds-checked reader for all binary data; little-endian. A read past the end gives zero and sets
 * `failed` for good, so a parser may check once after a run of reads.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
    const uint8_t *data;
    size_t size, position;
    bool failed;
};

struct reader reader_over(const void *data, size_t size);
/* A reader over part of another's data; failed from the start where that part is out of bounds. */
struct reader reader_slice(const struct reader *reader, uint64_t offset, uint64_t size);
size_t reader_remaining(const struct reader *reader);
void reader_seek(struct reader *reader, uint64_t position);
/* Steps over `size` bytes and returns them, or NULL. */
const uint8_t *reader_bytes(struct reader *reader, uint64_t size);
/* A NUL-terminated string, or NULL. */
const char *reader_string(struct reader *reader);
/* An integer of 1 to 8 bytes. */
uint64_t reader_unsigned(struct reader *reader, size_t size);
int64_t reader_signed(struct reader *reader, size_t size);
uint64_t reader_uleb128(struct reader *reader);
int64_t reader_sleb128(struct reader *reader);

#define reader_u8(reader) ((uint8_t)reader_unsigned(reader, 1))
#define reader_u16(reader) ((uint16_t)reader_unsigned(reader, 2))
#define reader_u32(reader) ((uint32_t)reader_unsigned(reader, 4))
#define reader_u64(reader) reader_unsigned(reader, 8)

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}
