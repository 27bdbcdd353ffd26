#include "profile/recording/chunk.h"

#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "profile/recording/varint.h"

enum {
    COMPRESSION_LEVEL = 9,
    MAX_STORED_SIZE = ZSTD_COMPRESSBOUND(MAX_CHUNK_SIZE),
};

static void put_u32(void *place, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        ((uint8_t *)place)[i] = (uint8_t)(value >> 8 * i);
}

static uint32_t checksum(const uint8_t *header, const uint8_t *stored, size_t size)
{
    return (uint32_t)crc32(crc32(0, header, 8), stored, (uInt)size);
}

void chunk_encoder_deinit(struct chunk_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    for (int i = 0; i < SECTION_COUNT; i++)
        text_deinit(&encoder->sections[i]);
}

size_t chunk_encoder_size(const struct chunk_encoder *encoder)
{
    size_t size = 0;
    for (int i = 0; i < SECTION_COUNT; i++)
        size += encoder->sections[i].length;
    return size;
}

static void start_file(struct chunk_encoder *encoder, struct text *bytes)
{
    encoder->zstd = ZSTD_createCCtx();
    if (!encoder->zstd)
        alloc_fail();
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, RECORDING_WINDOW_LOG);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, 18);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_chainLog, 18);
    uint8_t header[RECORDING_HEADER_SIZE] = RECORDING_MAGIC;
    put_u32(header + RECORDING_MAGIC_SIZE, RECORDING_VERSION);
    text_append_bytes(bytes, header, sizeof header);
}

static void compress_part(ZSTD_CCtx *zstd, const struct text *part, bool end_block, struct text *bytes)
{
    ZSTD_inBuffer input = {text_string(part), part->length, 0};
    size_t unwritten;
    do {
        char buffer[16384];
        ZSTD_outBuffer output = {buffer, sizeof buffer, 0};
        unwritten = ZSTD_compressStream2(zstd, &output, &input, end_block ? ZSTD_e_flush : ZSTD_e_continue);
        if (ZSTD_isError(unwritten))
            alloc_fail();
        text_append_bytes(bytes, buffer, output.pos);
    } while (input.pos < input.size || (end_block && unwritten));
}

struct error *chunk_encode(struct chunk_encoder *encoder, struct text *bytes)
{
    AUTO_TEXT sizes = {0};
    for (int i = 0; i < SECTION_COUNT; i++)
        append_varint(&sizes, encoder->sections[i].length);
    size_t unpacked_size = sizes.length + chunk_encoder_size(encoder);
    if (unpacked_size > MAX_CHUNK_SIZE)
        return error_create("one stack takes over %d MiB in a recording; use -f folded",
                            MAX_CHUNK_SIZE >> 20);
    if (!encoder->zstd)
        start_file(encoder, bytes);
    size_t start = bytes->length;
    text_append_bytes(bytes, (char[CHUNK_HEADER_SIZE]){0}, CHUNK_HEADER_SIZE);
    compress_part(encoder->zstd, &sizes, false, bytes);
    for (int i = 0; i < SECTION_COUNT; i++) {
        struct text *section = &encoder->sections[i];
        compress_part(encoder->zstd, section, i == SECTION_COUNT - 1, bytes);
        text_truncate(section, 0);
    }
    uint8_t *header = (uint8_t *)bytes->data + start;
    size_t stored_size = bytes->length - start - CHUNK_HEADER_SIZE;
    put_u32(header, (uint32_t)stored_size);
    put_u32(header + 4, (uint32_t)unpacked_size);
    put_u32(header + 8, checksum(header, header + CHUNK_HEADER_SIZE, stored_size));
    return NULL;
}

void chunk_decoder_deinit(struct chunk_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    free(decoder->unpacked);
}

static bool unpack(struct chunk_decoder *decoder, const uint8_t *stored, size_t stored_size, size_t size)
{
    if (!decoder->zstd) {
        decoder->zstd = ZSTD_createDCtx();
        if (!decoder->zstd)
            alloc_fail();
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, RECORDING_WINDOW_LOG);
    }
    /* The spare byte shows a chunk that holds more than it says. */
    decoder->unpacked = xreallocarray(decoder->unpacked, size + 1, 1);
    ZSTD_inBuffer input = {stored, stored_size, 0};
    ZSTD_outBuffer output = {decoder->unpacked, size + 1, 0};
    while (input.pos < input.size && output.pos <= size)
        if (ZSTD_isError(ZSTD_decompressStream(decoder->zstd, &output, &input)))
            return false;
    return output.pos == size;
}

static bool split_sections(struct chunk_decoder *decoder, size_t size)
{
    struct reader chunk = reader_over(decoder->unpacked, size);
    uint64_t sizes[SECTION_COUNT];
    for (int i = 0; i < SECTION_COUNT; i++)
        sizes[i] = reader_uleb128(&chunk);
    for (int i = 0; i < SECTION_COUNT; i++) {
        decoder->sections[i] = reader_slice(&chunk, chunk.position, sizes[i]);
        reader_bytes(&chunk, sizes[i]);
    }
    return !chunk.failed && !reader_remaining(&chunk);
}

enum chunk_status chunk_decode(struct chunk_decoder *decoder)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    size_t header_size = fread(header, 1, sizeof header, decoder->stream);
    if (header_size < sizeof header)
        return header_size ? CHUNK_CUT : CHUNK_NONE;
    struct reader fields = reader_over(header, sizeof header);
    uint32_t stored_size = reader_u32(&fields), size = reader_u32(&fields), sum = reader_u32(&fields);
    if (!stored_size || stored_size > MAX_STORED_SIZE)
        return CHUNK_DAMAGED;
    AUTO_FREE uint8_t *stored = xreallocarray(NULL, stored_size, 1);
    if (fread(stored, 1, stored_size, decoder->stream) < stored_size)
        return CHUNK_CUT;
    if (sum != checksum(header, stored, stored_size))
        return CHUNK_DAMAGED;
    decoder->stored_total += CHUNK_HEADER_SIZE + stored_size;
    decoder->unpacked_total += size;
    uint64_t allowed = UNPACKED_ALLOWANCE + decoder->stored_total * UNPACKED_BYTES_PER_STORED_BYTE;
    if (size > MAX_CHUNK_SIZE || (decoder->unpacked_total > allowed && !decoder->is_trusted))
        return CHUNK_TOO_LARGE;
    return unpack(decoder, stored, stored_size, size) && split_sections(decoder, size) ? CHUNK_READ
                                                                                       : CHUNK_DAMAGED;
}
