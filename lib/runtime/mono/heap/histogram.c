#include "runtime/mono/heap/histogram.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/mono/heap/spaces.h"
#include "runtime/mono/jit/method_name.h"

/* In words: MonoVTable, MonoObject and MonoArray (mono/metadata/class-internals.h and object-internals.h). */
enum { VTABLE_CLASS, VTABLE_DOMAIN = 2 };
enum { OBJECT_WORDS = 2, ARRAY_BOUNDS = 2, ARRAY_LENGTH, ARRAY_WORDS };
enum { ARRAY_BOUND_SIZE = 8, STRING_LENGTH_SIZE = 4, CHARACTER_SIZE = 2 };
/* The low bits of an object's first word, during a collection. */
enum { OBJECT_HAS_MOVED = 1, OBJECT_TAGS = 7 };
enum { BLOCK_HEADER_ALIGNMENT = 16, MAX_VTABLES = 1 << 18, MAX_DATA_SIZE = 64 << 20, PIECE_SIZE = 1 << 20 };

struct vtable {
    uint32_t name;
    uint32_t size; /* Of an instance, or an array's element. */
    uint32_t rank;
    bool is_string;
    uint64_t objects, bytes;
};

struct histogram {
    struct mono_reader *reader;
    struct string_table *names;
    uint32_t instance_size_offset, element_size_offset; /* In a MonoClass. */
    struct map domains, by_address;                     /* To a position in `vtables` + 1; or to 0. */
    VECTOR(struct vtable) vtables;
};

static uint64_t word_at(const struct histogram *histogram, const uint8_t *bytes, size_t index)
{
    uint64_t value = 0;
    unsigned word = histogram->reader->remote.word;
    memcpy(&value, bytes + index * word, word);
    return value;
}

static uint32_t rank_of(const char *name)
{
    const char *bracket = ends_with(name, "]") ? strrchr(name, '[') : NULL;
    return bracket ? (uint32_t)strlen(bracket) - 1 : 0;
}

static bool read_vtable(struct histogram *histogram, uint64_t address, struct vtable *vtable)
{
    struct remote *remote = &histogram->reader->remote;
    remote->failed = false;
    if (!map_find(&histogram->domains, remote_pointer(remote, address + VTABLE_DOMAIN * remote->word)))
        return false;
    uint64_t class = remote_pointer(remote, address + VTABLE_CLASS * remote->word);
    AUTO_FREE char *name = mono_class_name(remote, &histogram->reader->layout, class);
    if (!name)
        return false;
    *vtable = (struct vtable){.name = string_table_add(histogram->names, name),
                              .rank = rank_of(name),
                              .is_string = strcmp(name, "string") == 0};
    vtable->size = remote_u32(
        remote, class + (vtable->rank ? histogram->element_size_offset : histogram->instance_size_offset));
    return true;
}

/* By an object's first word. NULL where it is no object's. Lasts until the next call. */
static struct vtable *find_vtable(struct histogram *histogram, uint64_t first_word)
{
    uint64_t address = first_word & ~(uint64_t)OBJECT_TAGS;
    if (!address || first_word & OBJECT_HAS_MOVED)
        return NULL;
    uint64_t *position = map_find(&histogram->by_address, address);
    if (!position && histogram->by_address.count < MAX_VTABLES) {
        struct vtable vtable;
        position = map_slot(&histogram->by_address, address);
        if (read_vtable(histogram, address, &vtable)) {
            vector_push(&histogram->vtables, vtable);
            *position = histogram->vtables.count;
        }
    }
    return position && *position ? &histogram->vtables.items[*position - 1] : NULL;
}

static struct vtable *vtable_of(struct histogram *histogram, uint64_t object)
{
    histogram->reader->remote.failed = false;
    return find_vtable(histogram, remote_pointer(&histogram->reader->remote, object));
}

static bool is_object(void *context, uint64_t address)
{
    return vtable_of(context, address);
}

static void add_object(struct vtable *vtable, uint64_t size)
{
    if (!vtable)
        return;
    vtable->objects++;
    vtable->bytes += size;
}

/* A free slot holds NULL, or the next free one. Until a block is swept, its marks tell which are in use. */
static void count_block(struct histogram *histogram, const uint8_t *bytes, size_t size, uint64_t address)
{
    size_t word = histogram->reader->remote.word;
    size_t marks = (BLOCK_BITS_END_OFFSET + word - 1) / word * word + BLOCK_POINTERS * word;
    size_t header = marks + size / OBJECT_ALIGNMENT / CHAR_BIT;
    uint16_t slot_size;
    uint32_t state;
    memcpy(&slot_size, bytes + BLOCK_SLOT_SIZE_OFFSET, sizeof slot_size);
    memcpy(&state, bytes + BLOCK_STATE_OFFSET, sizeof state);
    for (size_t at = header + -header % BLOCK_HEADER_ALIGNMENT; slot_size >= word && at + slot_size <= size;
         at += slot_size) {
        size_t bit = at / OBJECT_ALIGNMENT;
        bool is_dead = state >= BLOCK_CHECKING && !(bytes[marks + bit / CHAR_BIT] >> bit % CHAR_BIT & 1);
        uint64_t first_word = word_at(histogram, bytes + at, 0);
        if (!is_dead && first_word - address >= size)
            add_object(find_vtable(histogram, first_word), slot_size);
    }
}

/* The bytes hold at least an array's header. */
static uint64_t size_of(const struct histogram *histogram, const struct vtable *vtable, const uint8_t *bytes)
{
    uint64_t word = histogram->reader->remote.word, size = vtable->size;
    if (vtable->is_string)
        size = OBJECT_WORDS * word + STRING_LENGTH_SIZE +
               ((uint64_t)(uint32_t)word_at(histogram, bytes, OBJECT_WORDS) + 1) * CHARACTER_SIZE;
    else if (vtable->rank)
        size = ARRAY_WORDS * word + size * (uint32_t)word_at(histogram, bytes, ARRAY_LENGTH) +
               (word_at(histogram, bytes, ARRAY_BOUNDS) ? vtable->rank * ARRAY_BOUND_SIZE : 0);
    return size + -size % OBJECT_ALIGNMENT;
}

/* Objects lie one after another here, with zeros or filler between some. */
static void count_nursery_part(struct histogram *histogram, uint8_t *bytes, uint64_t address, uint64_t end)
{
    struct memory *memory = histogram->reader->remote.source;
    size_t header_size = ARRAY_WORDS * histogram->reader->remote.word;
    while (address < end) {
        size_t size = (size_t)MIN(PIECE_SIZE, end - address), at = 0;
        if (memory->read(memory, address, bytes, size + header_size) < size)
            return;
        while (at < size) {
            struct vtable *vtable = find_vtable(histogram, word_at(histogram, bytes + at, 0));
            uint64_t object_size = vtable ? size_of(histogram, vtable, bytes + at) : 0;
            bool fits = object_size && object_size <= SMALL_OBJECT_LIMIT && address + at + object_size <= end;
            add_object(fits ? vtable : NULL, object_size);
            at += fits ? (size_t)object_size : OBJECT_ALIGNMENT;
        }
        address += at;
    }
}

static void count_spaces(struct histogram *histogram, const struct heap_spaces *spaces)
{
    AUTO_FREE uint8_t *bytes = xcalloc(PIECE_SIZE + ARRAY_WORDS * sizeof(uint64_t), 1);
    uint64_t used_start = spaces->nursery.start;
    vector_for_each (unused, &spaces->unused) {
        count_nursery_part(histogram, bytes, used_start, unused->start);
        used_start = MAX(used_start, unused->end);
    }
    count_nursery_part(histogram, bytes, used_start, spaces->nursery.end);
    vector_for_each (block, &spaces->blocks)
        if (memory_read(histogram->reader->remote.source, *block, bytes, spaces->block_size))
            count_block(histogram, bytes, spaces->block_size, *block);
    vector_for_each (object, &spaces->large_objects)
        add_object(vtable_of(histogram, object->start), object->end - object->start);
}

static void find_spaces(struct histogram *histogram, const struct mono_binary *binary,
                        struct heap_spaces *spaces)
{
    struct remote *remote = &histogram->reader->remote;
    VECTOR(uint64_t) variables = {0};
    vector_for_each (segment, &binary->module->object->segments) {
        uint64_t start = segment->address + binary->bias,
                 end = start + MIN(segment->memory_size, MAX_DATA_SIZE);
        remote->failed = false;
        for (uint64_t at = start + -start % remote->word; segment->writable && at < end; at += remote->word)
            vector_push(&variables, remote_pointer(remote, at));
    }
    heap_spaces_find(spaces, remote, variables.items, variables.count, is_object, histogram);
    vector_deinit(&variables);
}

static int compare_counts(const void *left, const void *right)
{
    const struct class_count *one = left, *other = right;
    return COMPARE(other->bytes, one->bytes) ?: strcmp(one->name, other->name);
}

/* A class has a vtable in each domain. */
static void list_classes(const struct histogram *histogram, class_count_vector *counts)
{
    struct map by_name = {0};
    vector_for_each (vtable, &histogram->vtables) {
        if (!vtable->objects)
            continue;
        uint64_t *position = map_slot(&by_name, vtable->name);
        if (!*position) {
            vector_push(counts, {.name = string_table_get(histogram->names, vtable->name)});
            *position = counts->count;
        }
        counts->items[*position - 1].objects += vtable->objects;
        counts->items[*position - 1].bytes += vtable->bytes;
    }
    map_deinit(&by_name);
    vector_sort(counts, compare_counts);
}

struct error *heap_histogram_count(const struct mono_binary *binary, struct mono_reader *reader,
                                   struct string_table *names, class_count_vector *counts)
{
    struct histogram histogram = {.reader = reader, .names = names};
    TRY(mono_layout_find_field(binary, "mono_class_instance_size", sizeof(uint32_t),
                               &histogram.instance_size_offset));
    TRY(mono_layout_find_field(binary, "mono_array_element_size", sizeof(uint32_t),
                               &histogram.element_size_offset));
    remote_refresh(&reader->remote);
    for (uint32_t index = 0, count = jit_tables_domain_count(&reader->tables); index < count; index++)
        map_slot(&histogram.domains, jit_tables_domain_at(&reader->tables, index));
    map_remove(&histogram.domains, 0);
    struct heap_spaces spaces = {0};
    find_spaces(&histogram, binary, &spaces);
    bool is_sgen = spaces.nursery.end;
    if (is_sgen) {
        count_spaces(&histogram, &spaces);
        list_classes(&histogram, counts);
    }
    heap_spaces_deinit(&spaces);
    map_deinit(&histogram.domains);
    map_deinit(&histogram.by_address);
    vector_deinit(&histogram.vtables);
    return is_sgen ? NULL : error_create("it has no heap of SGen's form; Boehm's cannot be read");
}
