#include "runtime/v8/heap.h"

#include "base/alloc.h"
#include "runtime/common/unicode.h"

enum { TAG = 1, WEAK_TAG = 2, MAX_BYTE_ARRAY = 1 << 24, MAX_NAME = 1024, MAX_STRING_STEPS = 4096 };
enum { ARRAY_LENGTH = 8, ARRAY_DATA = 16, PIECE_SIZE = 1 << 16, MAX_STRING_DEPTH = 64 };
/* src/objects/string.tq */
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24, EXTERNAL_DATA = 24, SLICE_OFFSET = 24 };
/* The bits of a string's instance type, in src/objects/instance-type.h. */
enum { SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5, SHAPE_MASK = 7 };
enum { IS_ONE_BYTE = 8, IS_UNCACHED = 16 };

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
    uint64_t value;
    return v8_is_pointer(object) &&
                   memory_read_word(heap->memory, object - TAG + (uint64_t)offset, V8_WORD, &value)
               ? value
               : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
    if (index < 0 || index >= v8_integer(v8_field(heap, array, ARRAY_LENGTH)))
        return 0;
    uint64_t value = v8_field(heap, array, ARRAY_DATA + index * V8_WORD);
    return v8_is_pointer(value) ? value & ~(uint64_t)WEAK_TAG : value;
}

int32_t v8_type(const struct v8_heap *heap, uint64_t *object)
{
    uint64_t map = v8_field(heap, *object, 0), type;
    if (map && !v8_is_pointer(map)) {
        *object = map + TAG;
        map = v8_field(heap, *object, 0);
    }
    return v8_is_pointer(map) && memory_read_word(heap->memory, map - TAG + (uint64_t)heap->layout->map_type,
                                                  sizeof(uint16_t), &type)
               ? (int32_t)type
               : -1;
}

uint64_t v8_cast(const struct v8_heap *heap, uint64_t object, int32_t type)
{
    return v8_type(heap, &object) == type ? object : 0;
}

uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array)
{
    return (uint32_t)v8_integer(v8_field(heap, array, ARRAY_LENGTH));
}

void v8_byte_array(const struct v8_heap *heap, uint64_t array, v8_bytes *bytes)
{
    int32_t type = v8_type(heap, &array), size = v8_integer(v8_field(heap, array, ARRAY_LENGTH));
    bytes->count = 0;
    if ((type != heap->layout->type.byte_array && type != heap->layout->type.trusted_byte_array) ||
        size <= 0 || size > MAX_BYTE_ARRAY)
        return;
    vector_reserve(bytes, size);
    if (memory_read(heap->memory, array - TAG + ARRAY_DATA, bytes->items, (size_t)size))
        bytes->count = (size_t)size;
}

/* Some of a string's characters. */
struct span {
    uint64_t string;
    uint32_t start, count;
};

static uint32_t length_of(const struct v8_heap *heap, uint64_t string)
{
    return (uint32_t)v8_field(heap, string, STRING_LENGTH);
}

static bool give_characters(const struct v8_heap *heap, struct span span, int32_t type,
                            v8_string_callback *callback, void *context)
{
    unsigned width = type & IS_ONE_BYTE ? 1 : 2;
    uint64_t data = (type & SHAPE_MASK) == SEQUENTIAL ? span.string - TAG + STRING_FIRST
                                                      : v8_field(heap, span.string, EXTERNAL_DATA);
    AUTO_FREE uint8_t *piece = xreallocarray(NULL, MIN(span.count, PIECE_SIZE) + 1, width);
    for (uint32_t done = 0, count; done < span.count; done += count) {
        count = MIN(span.count - done, PIECE_SIZE);
        if (!memory_read(heap->memory, data + ((uint64_t)span.start + done) * width, piece,
                         (size_t)count * width))
            return false;
        callback(context, piece, count, width);
    }
    return true;
}

bool v8_string_pieces(const struct v8_heap *heap, uint64_t string, uint32_t limit,
                      v8_string_callback *callback, void *context)
{
    v8_type(heap, &string);
    struct span waiting[MAX_STRING_DEPTH] = {
        {.string = string, .count = MIN(length_of(heap, string), limit)}};
    size_t depth = 1;
    for (unsigned steps = 0; depth && steps < MAX_STRING_STEPS; steps++) {
        struct span span = waiting[--depth];
        int32_t type = v8_type(heap, &span.string);
        if (type < 0 || type >= heap->layout->type.first_nonstring || depth + 2 > MAX_STRING_DEPTH ||
            (uint64_t)span.start + span.count > length_of(heap, span.string))
            return false;
        unsigned shape = type & SHAPE_MASK;
        if (shape == SEQUENTIAL || (shape == EXTERNAL && !(type & IS_UNCACHED))) {
            if (!give_characters(heap, span, type, callback, context))
                return false;
            continue;
        }
        uint64_t first = v8_field(heap, span.string, STRING_FIRST);
        if (shape == SLICED) {
            span.start += (uint32_t)v8_integer(v8_field(heap, span.string, SLICE_OFFSET));
        } else if (shape == CONS) {
            uint32_t split = length_of(heap, first);
            uint32_t in_first = span.start < split ? MIN(span.count, split - span.start) : 0;
            if (in_first < span.count)
                waiting[depth++] = (struct span){.string = v8_field(heap, span.string, STRING_SECOND),
                                                 .start = span.start + in_first - split,
                                                 .count = span.count - in_first};
            span = (struct span){.start = in_first ? span.start : 0, .count = in_first};
        } else if (shape != THIN) {
            return false;
        }
        waiting[depth++] = (struct span){.string = first, .start = span.start, .count = span.count};
    }
    return !depth;
}

static void append_piece(void *text, const uint8_t *units, size_t count, unsigned width)
{
    unicode_append(text, units, count, width);
}

bool v8_string(const struct v8_heap *heap, uint64_t string, struct text *text)
{
    return v8_string_pieces(heap, string, MAX_NAME, append_piece, text);
}
