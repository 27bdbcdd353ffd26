#include "runtime/cpython/code.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/reader.h"

enum { MAX_CODES = 50000, MAX_LINE_TABLE = 1 << 22, LONG_LIVED_SIGHTINGS = 16 };
enum { UNREADABLE = 1 };
enum { BYTES_DATA_WORD = 4 };              /* PyBytesObject.ob_sval */
enum { FIRST_TRACEABLE_WORDS_BEFORE = 2 }; /* PyCodeObject._co_firsttraceable, from co_code_adaptive */

/* The kinds of entry in co_linetable; see InternalDocs/code_objects.md. Lower ones stay on the line. */
enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
enum { STARTS_ENTRY = 0x80, CONTINUES_NUMBER = 0x40 };

static void deinit_code(struct python_code *code)
{
    free(code->name);
    free(code->file);
    vector_deinit(&code->lines);
    code->name = code->file = NULL;
}

static void destroy_code(struct python_code *code)
{
    if (code)
        deinit_code(code);
    free(code);
}

void python_codes_deinit(struct python_codes *codes)
{
    map_for_each (entry, &codes->by_address)
        destroy_code(map_pointer(entry));
    map_deinit(&codes->by_address);
    for (size_t i = 0; i < MAX_NEW_CODES; i++)
        deinit_code(&codes->new_codes[i].code);
}

void python_codes_begin_walk(struct python_codes *codes)
{
    codes->walk++;
    for (size_t i = 0; i < MAX_NEW_CODES; i++)
        deinit_code(&codes->new_codes[i].code);
    if (codes->by_address.count < MAX_CODES)
        return;
    /* The stop took no fingerprint of long-lived code, so that stays while there is room. */
    struct map kept = {0};
    map_for_each (entry, &codes->by_address) {
        if (kept.count < MAX_CODES / 2 && python_code_is_long_lived(codes, entry->key))
            *map_slot(&kept, entry->key) = entry->value;
        else
            destroy_code(map_pointer(entry));
    }
    map_deinit(&codes->by_address);
    codes->by_address = kept;
}

bool python_code_is_long_lived(const struct python_codes *codes, uint64_t address)
{
    const struct python_code *code = map_get_pointer(&codes->by_address, address);
    return code && code->sightings >= LONG_LIVED_SIGHTINGS;
}

static uint32_t int_at(const uint8_t *copy, uint32_t offset)
{
    uint32_t value;
    memcpy(&value, copy + offset, sizeof value);
    return value;
}

/* The allocator gives a freed object's strings the same addresses again, so the name's bytes count too. */
static uint64_t read_header(const struct python_heap *heap, uint64_t address,
                            uint8_t header[PYTHON_MAX_STRUCT])
{
    const struct python_layout *layout = heap->layout;
    memset(header, 0, PYTHON_MAX_STRUCT);
    if (!memory_read(heap->memory, address, header, layout->code.bytecode))
        return UNREADABLE;
    uint64_t hash = int_at(header, layout->code.first_line);
    const uint32_t words[] = {OBJECT_TYPE_WORD * layout->word, OBJECT_SIZE_WORD * layout->word,
                              layout->code.file, layout->code.name, layout->code.line_table};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        hash = mix_bits(hash) ^ python_word_at(layout, header, words[i]);

    hash = mix_bits(hash) ^ python_string_hash(heap, python_word_at(layout, header, layout->code.name));
    return MAX(mix_bits(hash), UNREADABLE + 1);
}

static uint64_t fingerprint_at(const struct python_heap *heap, uint64_t address)
{
    uint8_t header[PYTHON_MAX_STRUCT];
    return read_header(heap, address, header);
}

static void take_numbers(struct python_code *code, const struct python_layout *layout, const uint8_t *header)
{
    uint32_t first_traceable = layout->code.bytecode - FIRST_TRACEABLE_WORDS_BEFORE * layout->word;
    code->size = python_word_at(layout, header, OBJECT_SIZE_WORD * layout->word) * CODE_UNIT;
    code->body = (uint64_t)int_at(header, first_traceable) * CODE_UNIT;
    code->first_line = int_at(header, layout->code.first_line);
}

static void copy_string(const struct python_heap *heap, uint64_t string, uint8_t *copy, size_t size)
{
    size_t done = heap->memory->read(heap->memory, string, copy, size);
    memset(copy + done, 0, size - done);
}

uint64_t python_codes_note(struct python_codes *codes, const struct python_heap *heap, uint64_t address)
{
    const struct python_layout *layout = heap->layout;
    uint8_t header[PYTHON_MAX_STRUCT];
    uint64_t fingerprint = read_header(heap, address, header);
    const struct python_code *known = map_get_pointer(&codes->by_address, address);
    if (fingerprint == UNREADABLE || (known && known->fingerprint == fingerprint) ||
        codes->new_count == MAX_NEW_CODES || !python_has_type(heap, address, "code"))
        return fingerprint;
    struct new_code *noted = &codes->new_codes[codes->new_count++];
    noted->fingerprint = fingerprint;
    take_numbers(&noted->code, layout, header);
    copy_string(heap, python_word_at(layout, header, layout->code.name), noted->name, sizeof noted->name);
    copy_string(heap, python_word_at(layout, header, layout->code.file), noted->file, sizeof noted->file);
    return fingerprint;
}

static uint32_t read_line_step(struct reader *reader)
{
    uint32_t value = 0, byte = CONTINUES_NUMBER;
    for (unsigned shift = 0; (byte & CONTINUES_NUMBER) && shift < 32; shift += 6) {
        byte = reader_u8(reader);
        value |= (byte & (CONTINUES_NUMBER - 1)) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static void decode_lines(struct python_code *code, struct reader reader)
{
    uint32_t line = code->first_line;
    for (uint64_t start = 0; reader_remaining(&reader) && !reader.failed;) {
        unsigned head = reader_u8(&reader), kind = head >> 3 & 15;
        if (!(head & STARTS_ENTRY)) /* Columns. */
            continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_line_step(&reader);
        else if (kind >= ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
        uint32_t shown = kind == NO_LOCATION ? 0 : line;
        if (!code->lines.count || vector_last(&code->lines).line != shown)
            vector_push(&code->lines, {.start = start, .line = shown});
        start += (uint64_t)((head & 7) + 1) * CODE_UNIT;
    }
}

static void load_lines(struct python_code *code, const struct python_heap *heap, uint64_t table)
{
    uint64_t word = heap->layout->word, size = python_pointer(heap, table + OBJECT_SIZE_WORD * word);
    if (size > MAX_LINE_TABLE || !python_has_type(heap, table, "bytes"))
        return;
    AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
    if (memory_read(heap->memory, table + BYTES_DATA_WORD * word, bytes, size))
        decode_lines(code, reader_over(bytes, size));
}

static char *load_string(const struct python_heap *heap, uint64_t string)
{
    AUTO_TEXT text = {0};
    return python_string(heap, string, &text) ? xstrdup(text_string(&text)) : NULL;
}

static struct python_code *load_code(const struct python_heap *heap, uint64_t address)
{
    const struct python_layout *layout = heap->layout;
    uint8_t header[PYTHON_MAX_STRUCT];
    uint64_t fingerprint = read_header(heap, address, header);
    if (fingerprint == UNREADABLE || !python_has_type(heap, address, "code"))
        return NULL;
    struct python_code *code = xcalloc(1, sizeof *code);
    code->fingerprint = fingerprint;
    code->name = load_string(heap, python_word_at(layout, header, layout->code.name));
    code->file = load_string(heap, python_word_at(layout, header, layout->code.file));
    take_numbers(code, layout, header);
    load_lines(code, heap, python_word_at(layout, header, layout->code.line_table));
    if (code->name && code->file && fingerprint_at(heap, address) == fingerprint)
        return code;
    destroy_code(code);
    return NULL;
}

static char *load_copied_string(const struct python_layout *layout, const uint8_t *copy, size_t size)
{
    struct memory_block block = memory_block_over(0, copy, size);
    return load_string(&(struct python_heap){.layout = layout, .memory = &block.memory}, 0);
}

/* Such code has no lines. */
static const struct python_code *find_noted(struct python_codes *codes, const struct python_layout *layout,
                                            uint64_t fingerprint)
{
    for (struct new_code *noted = codes->new_codes; noted < codes->new_codes + codes->new_count; noted++) {
        if (noted->fingerprint != fingerprint)
            continue;
        struct python_code *code = &noted->code;
        code->name = code->name ?: load_copied_string(layout, noted->name, sizeof noted->name);
        code->file = code->file ?: load_copied_string(layout, noted->file, sizeof noted->file);
        return code->name ? code : NULL;
    }
    return NULL;
}

const struct python_code *python_codes_find(struct python_codes *codes, const struct python_heap *heap,
                                            uint64_t address, uint64_t fingerprint)
{
    struct python_code *code = map_get_pointer(&codes->by_address, address);
    if (!fingerprint && code && code->checked_in == codes->walk)
        return code;
    if (code && code->fingerprint == (fingerprint ?: fingerprint_at(heap, address))) {
        code->sightings += code->checked_in != codes->walk && code->sightings < LONG_LIVED_SIGHTINGS;
        code->checked_in = codes->walk;
        return code;
    }
    /* The caller still holds the strings of what this walk has found. */
    if (code && code->checked_in == codes->walk)
        return NULL;
    if (code)
        code->sightings = 0;
    struct python_code *loaded = fingerprint ? load_code(heap, address) : NULL;
    if (!loaded || loaded->fingerprint != fingerprint) {
        destroy_code(loaded);
        return find_noted(codes, heap->layout, fingerprint);
    }
    destroy_code(code);
    loaded->checked_in = codes->walk;
    map_put_pointer(&codes->by_address, address, loaded);
    return loaded;
}

uint32_t python_code_line(const struct python_code *code, uint64_t offset)
{
    size_t rank = vector_rank(&code->lines, offset);
    return rank ? code->lines.items[rank - 1].line ?: code->first_line : 0;
}
