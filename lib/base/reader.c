#include "base/reader.h"

#include <string.h>

struct reader reader_over(const void *data, size_t size)
{
    return (struct reader){.data = data ? data : "", .size = data ? size : 0};
}

struct reader reader_slice(const struct reader *reader, uint64_t offset, uint64_t size)
{
    if (reader->failed || offset > reader->size || size > reader->size - offset)
        return (struct reader){.data = reader->data, .failed = true};
    return reader_over(reader->data + offset, (size_t)size);
}

size_t reader_remaining(const struct reader *reader)
{
    return reader->failed ? 0 : reader->size - reader->position;
}

void reader_seek(struct reader *reader, uint64_t position)
{
    if (position > reader->size)
        reader->failed = true;
    else
        reader->position = (size_t)position;
}

const uint8_t *reader_bytes(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > reader_remaining(reader)) {
        reader->failed = true;
        return NULL;
    }
    reader->position += (size_t)size;
    return reader->data + reader->position - size;
}

const char *reader_string(struct reader *reader)
{
    size_t length = strnlen((const char *)reader->data + reader->position, reader_remaining(reader));
    return (const char *)reader_bytes(reader, (uint64_t)length + 1);
}

uint64_t reader_unsigned(struct reader *reader, size_t size)
{
    const uint8_t *bytes = reader_bytes(reader, size);
    uint64_t value = 0;
    while (bytes && size--)
        value = value << 8 | bytes[size];
    return value;
}

int64_t reader_signed(struct reader *reader, size_t size)
{
    return sign_extend(reader_unsigned(reader, size), (unsigned)size * 8);
}

static uint64_t read_leb128(struct reader *reader, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 0; *bits < 64;) {
        uint8_t byte = reader_u8(reader);
        value |= (uint64_t)(byte & 0x7f) << *bits;
        *bits += 7;
        if (!(byte & 0x80))
            return reader->failed ? 0 : value;
    }
    reader->failed = true;
    return 0;
}

uint64_t reader_uleb128(struct reader *reader)
{
    unsigned bits;
    return read_leb128(reader, &bits);
}

int64_t reader_sleb128(struct reader *reader)
{
    unsigned bits;
    uint64_t value = read_leb128(reader, &bits);
    return sign_extend(value, bits);
}
