#include "arch/analysis/code_buffer.h"

#include <string.h>

#include "base/util.h"

static size_t read_buffered(struct memory *memory, uint64_t address, void *output, size_t size)
{
    struct code_buffer *buffer = CONTAINER_OF(memory, struct code_buffer, memory);
    size_t done = 0;
    while (done < size) {
        uint64_t place = address + done;
        size_t offset = place % CODE_BUFFER_PIECE_SIZE;
        __auto_type piece = &buffer->pieces[place / CODE_BUFFER_PIECE_SIZE % CODE_BUFFER_PIECES];
        if (piece->end != (place | (CODE_BUFFER_PIECE_SIZE - 1))) {
            piece->end = place | (CODE_BUFFER_PIECE_SIZE - 1);
            piece->size =
                buffer->source->read(buffer->source, place - offset, piece->bytes, sizeof piece->bytes);
        }
        /* A file's segment may begin anywhere. */
        if (offset >= piece->size)
            return done + buffer->source->read(buffer->source, place, (uint8_t *)output + done, size - done);
        size_t part = MIN(size - done, piece->size - offset);
        memcpy((uint8_t *)output + done, piece->bytes + offset, part);
        done += part;
    }
    return done;
}

void code_buffer_init(struct code_buffer *buffer, struct memory *source)
{
    buffer->memory.read = read_buffered;
    buffer->source = source;
    for (size_t i = 0; i < CODE_BUFFER_PIECES; i++)
        buffer->pieces[i].end = 0;
}
