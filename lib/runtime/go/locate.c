#include "runtime/go/locate.h"

#include <string.h>

#include "base/alloc.h"

enum { CHUNK_SIZE = 1 << 16, MAX_SEARCHED = 256 << 20 };

/* debug/buildinfo. From Go 1.18 on the version follows, after its length. */
static const char build_info_magic[] = "\xff Go buildinf:";
enum { INFO_ALIGNMENT = 16, INFO_FLAGS = 15, INFO_HAS_STRINGS = 2, INFO_VERSION = 33, LONGEST_VERSION = 32 };

/* moduledata, in words: the header's address, six slices into the table, and the bounds of the sections. */
enum { MODULE_HEADER, MODULE_SLICES, SLICE_COUNT = 6, SLICE_WORDS = 3, SLICE_LENGTH = 1, SLICE_CAPACITY = 2 };
enum { MODULE_MAX_PC = 21, MODULE_TEXT = 22, MODULE_GOFUNC_1_18 = 38, MODULE_GOFUNC_1_20 = 40, MODULE_WORDS };
enum { FIRST_WITH_COVERAGE = 20, LONGEST_HEADER = 128, RECORD_SIZE = MODULE_WORDS * GO_WORD };

struct search {
    struct object *object;
    struct memory *data;
    uint64_t bias;
    unsigned alignment, version;
    struct pclntab *table;
    /* Is given RECORD_SIZE bytes. */
    bool (*matches)(struct search *search, const uint8_t *bytes);
};

static bool search_data(struct search *search)
{
    AUTO_FREE uint8_t *chunk = xcalloc(CHUNK_SIZE + RECORD_SIZE, 1);
    uint64_t searched = 0;
    vector_for_each (segment, &search->object->segments) {
        uint64_t start = -segment->address % search->alignment;
        for (uint64_t at = start; segment->writable && at < segment->file_size; at += CHUNK_SIZE) {
            size_t wanted = (size_t)MIN(segment->file_size - at, (uint64_t)CHUNK_SIZE + RECORD_SIZE);
            size_t size =
                search->data->read(search->data, search->bias + segment->address + at, chunk, wanted);
            if (!size || (searched += size) > MAX_SEARCHED)
                break;
            memset(chunk + size, 0, CHUNK_SIZE + RECORD_SIZE - size);
            for (size_t i = 0; i < size && i < CHUNK_SIZE; i += search->alignment)
                if (search->matches(search, chunk + i))
                    return true;
        }
    }
    return false;
}

static bool is_build_info(struct search *search, const uint8_t *bytes)
{
    if (memcmp(bytes, build_info_magic, strlen(build_info_magic)) != 0)
        return false;
    char text[LONGEST_VERSION + 1] = {0};
    memcpy(text, bytes + INFO_VERSION, MIN(bytes[INFO_VERSION - 1], LONGEST_VERSION));
    const char *release = bytes[INFO_FLAGS] & INFO_HAS_STRINGS ? strstr(text, "go1.") : NULL;
    search->version = release ? (unsigned)strtoul(release + strlen("go1."), NULL, 10) : 0;
    return true;
}

bool go_find_version(struct object *object, unsigned *version)
{
    struct search search = {
        .object = object, .data = object->contents, .alignment = INFO_ALIGNMENT, .matches = is_build_info};
    bool is_found = object->contents && search_data(&search);
    *version = search.version;
    return is_found;
}

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * GO_WORD, sizeof word);
    return word;
}

static bool is_module_data(struct search *search, const uint8_t *bytes)
{
    uint64_t header = word_at(bytes, MODULE_HEADER), bias = search->bias;
    if (word_at(bytes, MODULE_SLICES) - header - 1 >= LONGEST_HEADER)
        return false;
    for (size_t at = MODULE_SLICES; at < MODULE_SLICES + SLICE_COUNT * SLICE_WORDS; at += SLICE_WORDS)
        if (word_at(bytes, at + SLICE_LENGTH) != word_at(bytes, at + SLICE_CAPACITY))
            return false;
    size_t gofunc = search->version < FIRST_WITH_COVERAGE ? MODULE_GOFUNC_1_18 : MODULE_GOFUNC_1_20;
    if (!pclntab_init(search->table, search->object->contents, header - bias,
                      word_at(bytes, MODULE_TEXT) - bias, word_at(bytes, gofunc) - bias))
        return false;
    /* They differ where the linker has split the code, and has moved a part of it. */
    if (search->table->text_end == word_at(bytes, MODULE_MAX_PC) - bias)
        return true;
    pclntab_deinit(search->table);
    return false;
}

bool go_find_table(struct object *object, struct memory *data, uint64_t bias, unsigned version,
                   struct pclntab *table)
{
    return search_data(&(struct search){.object = object,
                                        .data = data,
                                        .bias = bias,
                                        .alignment = GO_WORD,
                                        .version = version,
                                        .table = table,
                                        .matches = is_module_data});
}
