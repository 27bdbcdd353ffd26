#include "runtime/cpython/objects.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/common/unicode.h"

enum { MAX_CHARACTERS = 1024, MAX_ENTRIES = 1 << 16, MAX_TYPE_NAME = 32 };

/* PyASCIIObject, in Include/cpython/unicodeobject.h. */
enum { STRING_STATE_WORD = 4, KIND_SHIFT = 2, KIND_MASK = 7, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6 };
/* PyTypeObject, and the words of a PyHeapTypeObject between its end and ht_cached_keys. */
enum { TYPE_NAME_WORD = 3, TYPE_BASIC_SIZE_WORD = 4, TYPE_FLAGS_WORD = 21, WORDS_BEFORE_CACHED_KEYS = 58 };
enum { TYPE_HAS_INLINE_VALUES = 1 << 2, TYPE_HAS_MANAGED_DICT = 1 << 4 };
/* What precedes an instance, in Include/internal/pycore_object.h. Only 3.11 has a word for the values. */
enum { DICT_WORDS_BEFORE = 3, VALUES_WORDS_BEFORE = 4, MODULE_DICT_WORD = 2 };
/* struct _dictkeysobject: the bytes that follow its reference count. */
enum { KEYS_LOG2_INDEX_BYTES = 1, KEYS_KIND = 2, KEYS_COUNTS = 8, KEYS_KIND_GENERAL = 0 };

/* A dictionary's entries: {hash, key, value} in general, {key, value} where all keys are strings. */
struct entries {
    uint8_t *bytes;
    uint32_t count, size;
};

uint64_t python_pointer(const struct python_heap *heap, uint64_t address)
{
    uint64_t value;
    return memory_read_word(heap->memory, address, heap->layout->word, &value) ? value : 0;
}

static uint64_t word_of(const struct python_heap *heap, uint64_t object, int index)
{
    return object ? python_pointer(heap, object + (uint64_t)((int64_t)index * heap->layout->word)) : 0;
}

bool python_has_type(const struct python_heap *heap, uint64_t object, const char *name)
{
    char found[MAX_TYPE_NAME];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    uint64_t address = word_of(heap, word_of(heap, object, OBJECT_TYPE_WORD), TYPE_NAME_WORD);
    return memory_read(heap->memory, address, found, size) && memcmp(found, name, size) == 0;
}

/* A PyCompactUnicodeObject adds its UTF-8 form, and in 3.11 one more length. */
static size_t string_header_size(const struct python_layout *layout, unsigned state)
{
    bool is_plain = (state & IS_COMPACT) && (state & IS_ASCII);
    return layout->ascii_size + (is_plain ? 0 : layout->minor == 11 ? 3 : 2) * layout->word;
}

uint64_t python_string_hash(const struct python_heap *heap, uint64_t string)
{
    const struct python_layout *layout = heap->layout;
    uint8_t copy[PYTHON_MAX_STRUCT] = {0};
    heap->memory->read(heap->memory, string, copy, sizeof copy);
    uint64_t length = python_word_at(layout, copy, OBJECT_SIZE_WORD * layout->word), hash = length;
    unsigned state = copy[(size_t)STRING_STATE_WORD * layout->word];
    size_t first = string_header_size(layout, state);
    for (size_t at = first; (state & IS_COMPACT) && at < sizeof copy && at - first < length; at++)
        hash = hash * 131 + copy[at];
    return hash;
}

bool python_string(const struct python_heap *heap, uint64_t string, struct text *text)
{
    const struct python_layout *layout = heap->layout;
    uint8_t header[(STRING_STATE_WORD + 1) * sizeof(uint64_t)];
    uint32_t state_offset = STRING_STATE_WORD * layout->word;
    if (!memory_read(heap->memory, string, header, state_offset + 1))
        return false;
    unsigned state = header[state_offset], width = state >> KIND_SHIFT & KIND_MASK;
    size_t length = MIN(python_word_at(layout, header, OBJECT_SIZE_WORD * layout->word), MAX_CHARACTERS);
    uint64_t data = string + string_header_size(layout, state);
    if (!(state & IS_COMPACT)) /* An instance of a subclass. */
        data = python_pointer(heap, data);
    uint8_t characters[MAX_CHARACTERS * sizeof(uint32_t)];
    if ((width != 1 && width != 2 && width != 4) ||
        !memory_read(heap->memory, data, characters, length * width))
        return false;
    unicode_append(text, characters, length, width);
    return true;
}

static struct entries read_entries(const struct python_heap *heap, uint64_t keys)
{
    const struct python_layout *layout = heap->layout;
    uint8_t header[KEYS_COUNTS + 2 * sizeof(uint64_t)];
    size_t header_size = KEYS_COUNTS + 2 * layout->word;
    if (!keys || !memory_read(heap->memory, keys + layout->word, header, header_size) ||
        header[KEYS_LOG2_INDEX_BYTES] >= 32)
        return (struct entries){0};
    uint64_t first = keys + layout->word + header_size + (UINT64_C(1) << header[KEYS_LOG2_INDEX_BYTES]);
    struct entries entries = {
        .count = (uint32_t)MIN(python_word_at(layout, header, KEYS_COUNTS + layout->word), MAX_ENTRIES),
        .size = (header[KEYS_KIND] == KEYS_KIND_GENERAL ? 3 : 2) * layout->word};
    entries.bytes = xcalloc(entries.count + 1, entries.size);
    if (!memory_read(heap->memory, first, entries.bytes, (size_t)entries.count * entries.size))
        entries.count = 0;
    return entries;
}

/* Where `values` is not 0, the keys are shared among instances, and the values lie there in their order. */
static uint64_t find_by_name(const struct python_heap *heap, uint64_t keys, uint64_t values, const char *name)
{
    const struct python_layout *layout = heap->layout;
    struct entries entries = read_entries(heap, keys);
    AUTO_FREE uint8_t *bytes = entries.bytes;
    AUTO_TEXT text = {0};
    for (uint32_t i = 0; i < entries.count; i++) {
        uint32_t end = (i + 1) * entries.size;
        uint64_t key = python_word_at(layout, bytes, end - 2 * layout->word);
        text_truncate(&text, 0);
        if (word_of(heap, key, OBJECT_SIZE_WORD) == strlen(name) && python_string(heap, key, &text) &&
            strcmp(text_string(&text), name) == 0)
            return values ? word_of(heap, values, (int)i) : python_word_at(layout, bytes, end - layout->word);
    }
    return 0;
}

/* From 3.13 on, struct _dictvalues starts with a word of sizes and flags. */
static uint64_t first_value(const struct python_layout *layout, uint64_t values)
{
    return values && layout->minor >= 13 ? values + layout->word : values;
}

uint64_t python_dict_by_name(const struct python_heap *heap, uint64_t dict, const char *name)
{
    uint64_t keys = dict ? dict + heap->layout->dict_keys : 0;
    return find_by_name(heap, word_of(heap, keys, 0), first_value(heap->layout, word_of(heap, keys, 1)),
                        name);
}

uint64_t python_dict_by_number(const struct python_heap *heap, uint64_t dict, uint64_t number)
{
    const struct python_layout *layout = heap->layout;
    struct entries entries = read_entries(heap, dict ? python_pointer(heap, dict + layout->dict_keys) : 0);
    AUTO_FREE uint8_t *bytes = entries.bytes;
    /* An int's hash is its remainder by a Mersenne prime, so no key need be read. */
    uint64_t hash = number % ((UINT64_C(1) << (layout->word == 4 ? 31 : 61)) - 1);
    for (uint32_t i = 0; i < entries.count; i++)
        if (python_word_at(layout, bytes, i * entries.size) == hash)
            return python_word_at(layout, bytes, (i + 1) * entries.size - layout->word);
    return 0;
}

uint64_t python_module_global(const struct python_heap *heap, uint64_t module, const char *name)
{
    return python_dict_by_name(heap, word_of(heap, module, MODULE_DICT_WORD), name);
}

uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name)
{
    const struct python_layout *layout = heap->layout;
    uint64_t type = word_of(heap, object, OBJECT_TYPE_WORD), flags = word_of(heap, type, TYPE_FLAGS_WORD);
    if (!(flags & TYPE_HAS_MANAGED_DICT))
        return 0;
    uint64_t dict = word_of(heap, object, -DICT_WORDS_BEFORE), values = 0;
    if (dict && !(dict & 1))
        return python_dict_by_name(heap, dict, name);
    if (layout->minor == 11)
        values = word_of(heap, object, -VALUES_WORDS_BEFORE);
    else if (layout->minor == 12)
        values = dict ? dict + 1 : 0;
    else if (flags & TYPE_HAS_INLINE_VALUES)
        values = first_value(layout, object + word_of(heap, type, TYPE_BASIC_SIZE_WORD));
    uint64_t keys = word_of(heap, type + layout->type_size, WORDS_BEFORE_CACHED_KEYS);
    return values ? find_by_name(heap, keys, values, name) : 0;
}
