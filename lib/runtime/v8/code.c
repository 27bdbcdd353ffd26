#include "runtime/v8/code.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

enum { PAGE = 4096, MAX_CODE_SIZE = 1 << 22, STREAM_ALIGNMENT = 16, STREAM_CODE = 8, ADDRESS_BITS = 52 };
enum { KIND_MASK = 15, REGEXP_KIND = 3, OPTIMIZED_KINDS = 2, WRAPPED_SHARED = 8, MAX_INLINING_DEPTH = 64 };
/* InliningPosition: a SourcePosition, then an index among the literals, or -1 for the function itself. */
enum { INLINING_SIZE = 16, INLINING_FUNCTION = 8 };
/* DeoptimizationData, from its inlinings on. Each exit has an entry, and the eager ones come first. */
enum { DEOPT_EXITS = 1, DEOPT_EAGER_COUNT, DEOPT_LAZY_COUNT, DEOPT_ENTRIES };
enum { DEOPT_ENTRY_SIZE = 3, DEOPT_ENTRY_PC = 2, EXIT_SIZE = 4, MAX_EXITS = 1 << 16 };
enum { MAX_SAFEPOINTS_SIZE = 32 << 10 };
enum { CHUNK_SIZE = 1 << 18 }; /* V8 reserves its heap in aligned pieces of this size. */
#define MISS_LIFETIME (200 * MILLISECOND)

void v8_codes_deinit(struct v8_codes *codes)
{
    vector_for_each (code, &codes->all) {
        vector_deinit(&(*code)->positions);
        vector_deinit(&(*code)->inlinings);
        vector_deinit(&(*code)->lazy_returns);
        free(*code);
    }
    codes->first_identity += codes->all.count;
    vector_deinit(&codes->all);
    map_deinit(&codes->by_pc);
    map_deinit(&codes->by_start);
    map_deinit(&codes->misses);
    map_deinit(&codes->chunks);
}

bool v8_codes_were_near(const struct v8_codes *codes, uint64_t address)
{
    return map_find(&codes->chunks, address / CHUNK_SIZE);
}

struct v8_code *v8_codes_get(const struct v8_codes *codes, uint64_t identity)
{
    uint64_t index = identity - codes->first_identity;
    return index < codes->all.count ? codes->all.items[index] : NULL;
}

/* The Code object of the InstructionStream at an address. */
static uint64_t code_object_at(const struct v8_heap *heap, uint64_t stream)
{
    uint64_t object = v8_cast(heap, v8_field(heap, stream + 1, STREAM_CODE), heap->layout->type.code);
    return v8_field(heap, object, heap->layout->code.stream) == stream + 1 ? object : 0;
}

static bool could_be_pointer(uint64_t word)
{
    return word % V8_WORD == 1 && word > PAGE && !(word >> ADDRESS_BITS);
}

static uint64_t search_for_stream(const struct v8_heap *heap, const struct v8_code_query *query)
{
    uint64_t words[PAGE / V8_WORD];
    for (uint64_t page = query->address / PAGE * PAGE;
         page >= query->lowest && query->address - page < MAX_CODE_SIZE &&
         memory_read(query->memory, page, words, sizeof words);
         page -= PAGE) {
        for (uint64_t at = MIN(query->address - page, PAGE - 1) / STREAM_ALIGNMENT * STREAM_ALIGNMENT;
             at < PAGE; at -= STREAM_ALIGNMENT)
            if (could_be_pointer(words[at / V8_WORD]) &&
                could_be_pointer(words[(at + STREAM_CODE) / V8_WORD]) && code_object_at(heap, page + at))
                return page + at;
    }
    return 0;
}

static enum v8_code_kind kind_of(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_layout *layout = heap->layout;
    int32_t kind = (int32_t)(v8_field(heap, object, layout->code.flags) & KIND_MASK);
    if (kind >= layout->code.baseline_kind && kind <= layout->code.baseline_kind + OPTIMIZED_KINDS)
        return kind == layout->code.baseline_kind ? V8_CODE_BASELINE : V8_CODE_OPTIMIZED;
    return kind == REGEXP_KIND + layout->has_testing_kind ? V8_CODE_REGEXP : V8_CODE_OTHER;
}

/* No two pieces of optimised code have the same id, so that tells them apart where all addresses are reused.
 */
static uint64_t fingerprint_of(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, object, layout->code.data);
    uint64_t mark = kind_of(heap, object) == V8_CODE_OPTIMIZED
                        ? v8_element(heap, data, layout->deopt.id)
                        : mix_bits(data) ^ v8_field(heap, object, layout->code.positions);
    return object ? mix_bits(mark) ^ (uint32_t)v8_field(heap, object, layout->code.size) : 0;
}

static void load_exits(struct v8_code *code, const struct v8_heap *heap, uint64_t data)
{
    int32_t base = heap->layout->deopt.inlinings;
    uint32_t eager = (uint32_t)v8_integer(v8_element(heap, data, base + DEOPT_EAGER_COUNT));
    uint32_t lazy = (uint32_t)v8_integer(v8_element(heap, data, base + DEOPT_LAZY_COUNT));
    code->exits = (uint32_t)v8_integer(v8_element(heap, data, base + DEOPT_EXITS));
    code->lazy_exits = code->exits + (uint64_t)eager * EXIT_SIZE;
    for (uint32_t i = 0; eager < MAX_EXITS && lazy < MAX_EXITS && i < lazy; i++) {
        int32_t entry = base + DEOPT_ENTRIES + (int32_t)(eager + i) * DEOPT_ENTRY_SIZE;
        vector_push(&code->lazy_returns,
                    (uint32_t)v8_integer(v8_element(heap, data, entry + DEOPT_ENTRY_PC)));
    }
}

/* The functions are named at once, since the collector may move them while the code stays. */
static void load_optimized(struct v8_code *code, struct v8_functions *functions, const struct v8_heap *heap,
                           uint64_t data)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t shared = v8_element(heap, data, layout->deopt.shared);
    code->function = v8_functions_find(
        functions, heap, layout->wraps_shared ? v8_field(heap, shared, WRAPPED_SHARED) : shared);
    load_exits(code, heap, data);
    uint64_t literals = v8_element(heap, data, layout->deopt.literals);
    v8_bytes bytes = {0};
    v8_byte_array(heap, v8_element(heap, data, layout->deopt.inlinings), &bytes);
    for (size_t at = 0; at + INLINING_SIZE <= bytes.count && code->inlinings.count < UINT16_MAX;
         at += INLINING_SIZE) {
        uint64_t call;
        int32_t index;
        memcpy(&call, bytes.items + at, sizeof call);
        memcpy(&index, bytes.items + at + INLINING_FUNCTION, sizeof index);
        vector_push(&code->inlinings,
                    {.function = index < 0
                                     ? code->function
                                     : v8_functions_find(functions, heap, v8_element(heap, literals, index)),
                     .call = v8_position_unpack(call)});
    }
    vector_deinit(&bytes);
}

static struct v8_code *load_code(struct v8_codes *codes, struct v8_functions *functions,
                                 const struct v8_heap *heap, uint64_t object, uint64_t start)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_code *code = xcalloc(1, sizeof *code);
    *code = (struct v8_code){.start = start,
                             .end = start + (uint32_t)v8_field(heap, object, layout->code.size),
                             .identity = codes->first_identity + codes->all.count,
                             .fingerprint = fingerprint_of(heap, object),
                             .kind = kind_of(heap, object)};
    uint64_t data = v8_field(heap, object, layout->code.data);
    uint64_t table = v8_field(heap, object, layout->code.positions);
    if (code->kind == V8_CODE_OPTIMIZED) {
        load_optimized(code, functions, heap, data);
        v8_positions_load(&code->positions, heap, table);
    } else if (code->kind == V8_CODE_BASELINE) {
        code->bytecode = v8_unwrap_bytecode(heap, data);
        v8_positions_load_baseline(&code->positions, heap, table, code->bytecode);
    }
    functions->size += sizeof *code + code->positions.capacity * sizeof(struct v8_position) +
                       code->lazy_returns.capacity * sizeof(uint32_t);
    vector_push(&codes->all, code);
    map_put_pointer(&codes->by_start, start, code);
    return code;
}

static bool is_in_place(struct v8_code *code, const struct v8_heap *heap, const struct v8_code_query *query)
{
    if (!code || query->address >= code->end)
        return false;
    if (query->has_ended || code->checked_at >= query->time)
        return true;
    uint64_t object = code_object_at(heap, code->start - (uint64_t)heap->layout->stream_header_size);
    if (fingerprint_of(heap, object) != code->fingerprint ||
        (code->kind == V8_CODE_OPTIMIZED && !code->function))
        return false;
    code->checked_at = query->now;
    return true;
}

struct v8_code *v8_codes_find(struct v8_codes *codes, struct v8_functions *functions,
                              const struct v8_heap *heap, const struct v8_code_query *query)
{
    struct v8_code *code = map_get_pointer(&codes->by_pc, query->address);
    if (is_in_place(code, heap, query))
        return code;
    const uint64_t *next_search = map_find(&codes->misses, query->address / PAGE);
    if (next_search && query->time < *next_search)
        return NULL;
    uint64_t stream = search_for_stream(heap, query);
    uint64_t object = stream ? code_object_at(heap, stream) : 0;
    uint64_t start = stream + (uint64_t)heap->layout->stream_header_size;
    functions->size += 2 * sizeof(struct map_entry);
    if (object)
        *map_slot(&codes->chunks, stream / CHUNK_SIZE) = true;
    if (!object || query->address - start >= (uint32_t)v8_field(heap, object, heap->layout->code.size)) {
        if (code && query->time < code->checked_at + MISS_LIFETIME) /* It has gone since the sample. */
            return code;
        /* Only a long search is worth sparing: V8 may yet put code here. */
        if (!object || query->address - start > PAGE)
            *map_slot(&codes->misses, query->address / PAGE) = query->time + MISS_LIFETIME;
        return NULL;
    }
    code = map_get_pointer(&codes->by_start, start);
    if (!is_in_place(code, heap, query)) {
        code = load_code(codes, functions, heap, object, start);
        code->loaded_at = code->checked_at = query->now;
    }
    map_put_pointer(&codes->by_pc, query->address, code);
    return code;
}

static size_t bytes_needed(uint64_t value)
{
    size_t size = 1;
    while (value >>= 8)
        size++;
    return size;
}

/*
 * The table of safepoints follows the instructions. Its header varies, but in each entry a return offset
 * comes before its exit's number and offset, which count from 1, and each field is as narrow as can be.
 */
static uint32_t find_safepoint_return(const struct v8_code *code, const struct v8_heap *heap, uint64_t index)
{
    uint64_t eager = (code->lazy_exits - code->exits) / EXIT_SIZE, count = code->lazy_returns.count;
    size_t offset_size = bytes_needed(code->lazy_exits + (count - 1) * EXIT_SIZE + 1);
    size_t number_size = bytes_needed(eager + count);
    uint64_t wanted = (eager + index + 1) | (code->lazy_exits + index * EXIT_SIZE + 1) << 8 * number_size;
    AUTO_FREE uint8_t *table = xcalloc(1, MAX_SAFEPOINTS_SIZE);
    size_t size = heap->memory->read(heap->memory, code->end, table, MAX_SAFEPOINTS_SIZE);
    const uint8_t *found =
        size > offset_size && offset_size <= sizeof(uint32_t)
            ? memmem(table + offset_size, size - offset_size, &wanted, number_size + offset_size)
            : NULL;
    uint32_t original = 0;
    if (found)
        memcpy(&original, found - offset_size, offset_size);
    return original <= code->exits ? original : 0;
}

uint64_t v8_code_original_return(struct v8_code *code, const struct v8_heap *heap, uint64_t offset)
{
    uint64_t distance = offset - code->lazy_exits, index = distance / EXIT_SIZE;
    if (distance % EXIT_SIZE || index >= code->lazy_returns.count)
        return 0;
    /* Maglev's entries have only the exit's own offset. */
    uint32_t *original = &code->lazy_returns.items[index];
    if (*original >= offset || *original > code->exits)
        *original = find_safepoint_return(code, heap, index);
    return *original;
}

void v8_code_frames(const struct v8_code *code, uint64_t offset, managed_frame_vector *frames)
{
    struct managed_frame inlined[MAX_INLINING_DEPTH];
    size_t depth = 0;
    struct v8_position position = v8_positions_find(&code->positions, offset);
    if (offset >= code->exits)
        position = (struct v8_position){.source = V8_NO_POSITION, .inlining = V8_NOT_INLINED};
    while ((size_t)position.inlining < code->inlinings.count && depth < MAX_INLINING_DEPTH) {
        const struct v8_inlining *inlining = &code->inlinings.items[position.inlining];
        inlined[depth] = v8_frame_at(inlining->function, position.source);
        inlined[depth++].is_inlined = true;
        position = inlining->call;
    }
    vector_push(frames, v8_frame_at(code->function,
                                    position.inlining == V8_NOT_INLINED ? position.source : V8_NO_POSITION));
    if (position.inlining != V8_NOT_INLINED)
        vector_push(frames, v8_frame_at(NULL, V8_NO_POSITION));
    while (depth)
        vector_push(frames, inlined[--depth]);
}
