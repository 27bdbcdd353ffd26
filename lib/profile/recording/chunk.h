/* A recording's container: a header, then checksummed pieces of one zstd stream. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/reader.h"
#include "base/text.h"
#include "profile/recording/format.h"

struct chunk_encoder {
    struct ZSTD_CCtx_s *zstd;
    struct text sections[SECTION_COUNT];
};

void chunk_encoder_deinit(struct chunk_encoder *encoder);
size_t chunk_encoder_size(const struct chunk_encoder *encoder);
/* Appends the sections as a chunk, the first time after the file's header, and empties them. */
struct error *chunk_encode(struct chunk_encoder *encoder, struct text *bytes);

struct chunk_decoder {
    FILE *stream; /* Just past the file's header. */
    struct ZSTD_DCtx_s *zstd;
    bool is_trusted;
    uint64_t stored_total, unpacked_total;
    uint8_t *unpacked;
    struct reader sections[SECTION_COUNT];
};

enum chunk_status { CHUNK_READ, CHUNK_NONE, CHUNK_CUT, CHUNK_DAMAGED, CHUNK_TOO_LARGE };

void chunk_decoder_deinit(struct chunk_decoder *decoder);
enum chunk_status chunk_decode(struct chunk_decoder *decoder);
