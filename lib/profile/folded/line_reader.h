/* Lines of a text file as people save it: UTF-8, UTF-16 or UTF-32, with or without a BOM, any line ending,
 * gzipped or not. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

#include "base/text.h"

enum { MAX_LINE_LENGTH = 128 << 20 };

struct line_reader {
    FILE *stream;
    z_stream gzip;
    uint8_t packed[16384];
    bool is_gzip;
    const char *gzip_fault;              /* Why unpacking stopped early; or NULL. */
    uint64_t stored_size, unpacked_size; /* So far. */
    uint8_t raw[16384];
    size_t raw_size;
    unsigned unit_size;
    bool big_endian, after_return;
    struct text decoded; /* UTF-8 that is not yet part of a line, from `position` on. */
    size_t position;
    struct text line; /* Without its ending. Longer than MAX_LINE_LENGTH only where reading gave up. */
    uint64_t number;
};

/* `start` holds the first bytes of the file, which are already read. */
void line_reader_init(struct line_reader *reader, FILE *stream, const void *start, size_t size);
void line_reader_deinit(struct line_reader *reader);
/* Whether the file begins with something that text would not hold. */
bool line_reader_is_binary(const struct line_reader *reader);
bool line_reader_next(struct line_reader *reader);
