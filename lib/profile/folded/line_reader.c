#include "profile/folded/line_reader.h"

#include <string.h>

#include "base/alloc.h"

enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, DETECTION_SIZE = 256 };
/* Gzip data may unpack to this much, and this much more for each of its bytes. */
enum { UNPACKED_ALLOWANCE = 64 << 20, UNPACKED_PER_STORED_BYTE = 256 };

static uint32_t unit_at(const struct line_reader *reader, size_t offset)
{
    uint32_t unit = 0;
    for (unsigned i = 0; i < reader->unit_size; i++)
        unit = unit << 8 | reader->raw[offset + (reader->big_endian ? i : reader->unit_size - 1 - i)];
    return unit;
}

/* Without a mark, wide text shows in that most of it is ASCII, as semicolons and counts are. */
static bool encoding_fits(const struct line_reader *reader)
{
    size_t units = MIN(reader->raw_size, DETECTION_SIZE) / reader->unit_size, ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = unit_at(reader, i * reader->unit_size);
        ascii += unit && unit < 0x80;
    }
    return units && (unit_at(reader, 0) == BYTE_ORDER_MARK || ascii > units / 2);
}

static void detect_encoding(struct line_reader *reader)
{
    for (reader->unit_size = 4; reader->unit_size > 1; reader->unit_size /= 2) {
        for (int big_endian = 0; big_endian < 2; big_endian++) {
            reader->big_endian = big_endian;
            if (encoding_fits(reader))
                return;
        }
    }
}

static void append_utf8(struct text *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    uint8_t bytes[4];
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (uint8_t)(leads[size] | code);
    text_append_bytes(text, bytes, size);
}

/* Returns how many bytes it used: half a surrogate pair waits for the next block. */
static size_t decode_wide(struct line_reader *reader, bool at_end)
{
    size_t at = 0, unit = reader->unit_size;
    for (; at + unit <= reader->raw_size; at += unit) {
        uint32_t code = unit_at(reader, at);
        bool has_next = at + 2 * unit <= reader->raw_size;
        if (code >> 10 == 0xd800 >> 10 && !has_next && !at_end)
            break;
        if (code >> 10 == 0xd800 >> 10 && has_next && unit_at(reader, at + unit) >> 10 == 0xdc00 >> 10) {
            at += unit;
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(reader, at) & 0x3ff));
        }
        append_utf8(&reader->decoded, code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? REPLACEMENT : code);
    }
    if (at_end && at < reader->raw_size)
        append_utf8(&reader->decoded, REPLACEMENT);
    return at_end ? reader->raw_size : at;
}

static size_t read_stored(struct line_reader *reader, uint8_t *buffer, size_t room)
{
    size_t size = feof(reader->stream) ? 0 : fread(buffer, 1, room, reader->stream);
    reader->stored_size += size;
    return size;
}

/* zlib's gzread would need a descriptor that nothing has been read from. */
static size_t read_unpacked(struct line_reader *reader, uint8_t *buffer, size_t room)
{
    z_stream *gzip = &reader->gzip;
    gzip->next_out = buffer;
    gzip->avail_out = (uInt)room;
    while (gzip->avail_out && !reader->gzip_fault) {
        if (!gzip->avail_in) {
            gzip->next_in = reader->packed;
            gzip->avail_in = (uInt)read_stored(reader, reader->packed, sizeof reader->packed);
        }
        if (!gzip->avail_in && !gzip->total_in)
            break;
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status == Z_STREAM_END)
            inflateReset(gzip);
        else if (status != Z_OK)
            reader->gzip_fault = "its gzip data is damaged or cut short; copy it again";
    }
    reader->unpacked_size += room - gzip->avail_out;
    if (reader->unpacked_size > UNPACKED_ALLOWANCE + reader->stored_size * UNPACKED_PER_STORED_BYTE)
        reader->gzip_fault = "it unpacks to over 64 MiB and 256 times its size; unpack it with zcat first";
    return room - gzip->avail_out;
}

static bool refill(struct line_reader *reader)
{
    size_t room = sizeof reader->raw - reader->raw_size;
    size_t size =
        (reader->is_gzip ? read_unpacked : read_stored)(reader, reader->raw + reader->raw_size, room);
    reader->raw_size += size;
    if (!reader->unit_size)
        detect_encoding(reader);
    text_truncate(&reader->decoded, 0);
    reader->position = 0;
    size_t used = reader->raw_size;
    if (reader->unit_size == 1)
        text_append_bytes(&reader->decoded, reader->raw, used);
    else
        used = decode_wide(reader, size < room);
    reader->raw_size -= used;
    memmove(reader->raw, reader->raw + used, reader->raw_size);
    return reader->decoded.length;
}

void line_reader_init(struct line_reader *reader, FILE *stream, const void *start, size_t size)
{
    enum { GZIP_WINDOW = 15 + 16 };
    *reader =
        (struct line_reader){.stream = stream, .is_gzip = size >= 2 && memcmp(start, "\x1f\x8b", 2) == 0};
    if (reader->is_gzip) {
        reader->gzip = (z_stream){.next_in = memcpy(reader->packed, start, size), .avail_in = (uInt)size};
        if (inflateInit2(&reader->gzip, GZIP_WINDOW) != Z_OK)
            alloc_fail();
    } else {
        memcpy(reader->raw, start, size);
        reader->raw_size = size;
    }
    refill(reader);
}

void line_reader_deinit(struct line_reader *reader)
{
    if (reader->is_gzip)
        inflateEnd(&reader->gzip);
    text_deinit(&reader->decoded);
    text_deinit(&reader->line);
}

bool line_reader_is_binary(const struct line_reader *reader)
{
    size_t size = MIN(reader->decoded.length, 4 * DETECTION_SIZE), zeros = 0, controls = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)reader->decoded.data[i];
        zeros += !byte && i < DETECTION_SIZE;
        controls += byte < ' ' && !strchr("\t\n\f\r\x1a\x1b", byte);
    }
    /* One random byte in ten is such a control. */
    return zeros > 2 || (controls > 2 && controls > size / 32);
}

bool line_reader_next(struct line_reader *reader)
{
    text_truncate(&reader->line, 0);
    reader->number++;
    while (reader->line.length <= MAX_LINE_LENGTH &&
           (reader->position < reader->decoded.length || refill(reader))) {
        const char *start = reader->decoded.data + reader->position;
        bool ends_pair = reader->after_return && *start == '\n';
        reader->after_return = false;
        size_t length = strcspn(start, "\r\n");
        text_append_bytes(&reader->line, start, length);
        reader->position += length;
        if (reader->position == reader->decoded.length)
            continue;
        reader->position++;
        if (!start[length]) {
            append_utf8(&reader->line, REPLACEMENT);
        } else if (!ends_pair) {
            reader->after_return = start[length] == '\r';
            return true;
        }
    }
    return reader->line.length;
}
