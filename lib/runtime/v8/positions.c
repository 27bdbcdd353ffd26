#include "runtime/v8/positions.h"

#include "base/alloc.h"
#include "base/reader.h"

/* src/codegen/source-position.h: a flag, then the script offset + 1, then the inlining + 1. */
enum { IS_EXTERNAL = 1, SOURCE_SHIFT = 1, SOURCE_BITS = 30, INLINING_SHIFT = 31, INLINING_BITS = 16 };
enum { OFFSET_FLAG_BITS = 2, FUNCTION_ENTRY_OFFSET = -1, MAX_BYTECODE = 1 << 24 };
enum { EXTRA_WIDE = 1 }; /* This bytecode and Wide, which is 0, scale the operands of the next. */

struct v8_position v8_position_unpack(uint64_t bits)
{
    int32_t source = (int32_t)(bits >> SOURCE_SHIFT & ((1U << SOURCE_BITS) - 1)) - 1;
    return (struct v8_position){.source = bits & IS_EXTERNAL ? V8_NO_POSITION : source,
                                .inlining =
                                    (int32_t)(bits >> INLINING_SHIFT & ((1U << INLINING_BITS) - 1)) - 1};
}

void v8_positions_load(v8_positions *positions, const struct v8_heap *heap, uint64_t table)
{
    v8_bytes bytes = {0};
    v8_byte_array(heap, table, &bytes);
    struct reader reader = reader_over(bytes.items, bytes.count);
    uint64_t bits = 0;
    for (int64_t offset = FUNCTION_ENTRY_OFFSET; reader_remaining(&reader) && !reader.failed;) {
        /* The older form is a zigzag number whose sign is a flag, so its lowest bit falls away too. */
        offset +=
            (uint32_t)reader_uleb128(&reader) >> (heap->layout->has_flags_in_offsets ? OFFSET_FLAG_BITS : 1);
        uint64_t step = reader_uleb128(&reader);
        bits += step >> 1 ^ -(step & 1);
        struct v8_position position = v8_position_unpack(bits);
        position.start = (uint64_t)MAX(offset, 0);
        vector_push(positions, position);
    }
    vector_deinit(&bytes);
}

struct v8_position v8_positions_find(const v8_positions *positions, uint64_t offset)
{
    size_t rank = vector_rank(positions, offset);
    return rank ? positions->items[rank - 1]
                : (struct v8_position){.source = V8_NO_POSITION, .inlining = V8_NOT_INLINED};
}

/* The table has the size of the prologue's code, then that of each bytecode's in turn. */
void v8_positions_load_baseline(v8_positions *positions, const struct v8_heap *heap, uint64_t table,
                                uint64_t bytecode)
{
    const struct v8_layout *layout = heap->layout;
    int32_t length = (int32_t)v8_array_length(heap, bytecode);
    if (length <= 0 || length > MAX_BYTECODE)
        return;
    AUTO_FREE uint8_t *codes = xcalloc((size_t)length + 1, 1);
    v8_bytes bytes = {0};
    if (memory_read(heap->memory, bytecode - 1 + (uint64_t)layout->bytecode.data, codes, (size_t)length))
        v8_byte_array(heap, table, &bytes);
    struct reader reader = reader_over(bytes.items, bytes.count);
    uint64_t start = (uint32_t)reader_uleb128(&reader);
    for (int32_t at = 0; at < length && reader_remaining(&reader) && !reader.failed;) {
        vector_push(positions, {.start = start, .source = at, .inlining = V8_NOT_INLINED});
        start += (uint32_t)reader_uleb128(&reader);
        size_t scale = codes[at] <= EXTRA_WIDE ? codes[at++] + 1U : 0;
        if (codes[at] >= layout->bytecode_count) {
            positions->count = 0;
            break;
        }
        at += layout->bytecode_sizes[scale * layout->bytecode_count + codes[at]];
    }
    vector_deinit(&bytes);
}
