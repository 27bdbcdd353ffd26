#include "runtime/mono/heap/spaces.h"

#include "base/map.h"

/* SgenArrayList: buckets that double in size, then its capacity, a hint and its length, of 32 bits each. */
enum { LIST_BUCKETS = 32, FIRST_BUCKET_SIZE = 32, LIST_LENGTH_INDEX = 2, LIST_WORDS = LIST_BUCKETS + 3 };
enum { MAX_ENTRIES = 1 << 24, ENTRY_TAGS = 3, ENTRIES_TO_TRY = 8 };
/* A block is a page, where that is more than the least size. */
enum { LEAST_BLOCK_SIZE = 16 * 1024, MOST_BLOCK_SIZE = 64 * 1024, BLOCKS_TO_TELL_SIZE = 8 };
/* LOSObject, in words. From 6.12 it has no link. The object follows, aligned. */
enum { LINKED_NEXT, LINKED_SIZE, LINKED_WORDS = 3, UNLINKED_SIZE = 0, UNLINKED_WORDS = 2 };
#define MAX_OBJECT_SIZE (UINT64_C(1) << 40)
/* SgenFragment, in words. */
enum { FRAGMENT_NEXT, FRAGMENT_START, FRAGMENT_FREE, FRAGMENT_END, FRAGMENT_NEXT_IN_ORDER };
enum {
    LEAST_NURSERY_SIZE = 64 * 1024,
    MOST_NURSERY_SIZE = 1 << 30,
    MAX_FRAGMENTS = 1 << 16,
    MAX_BOUNDS = 256
};

struct search {
    struct heap_spaces *spaces;
    struct remote *remote;
    const uint64_t *variables;
    size_t count;
    object_test *is_object;
    void *context;
};

/* 0 where it cannot be read. */
static uint64_t field(const struct search *search, uint64_t structure, uint64_t index)
{
    search->remote->failed = structure < LEAST_NURSERY_SIZE || structure % search->remote->word;
    return remote_pointer(search->remote, structure + index * search->remote->word);
}

/* 0 where the words are no such list. */
static uint32_t list_length(const struct search *search, const uint64_t *list)
{
    unsigned buckets = 0;
    while (buckets < LIST_BUCKETS && list[buckets])
        buckets++;
    uint64_t capacity = FIRST_BUCKET_SIZE * ((UINT64_C(1) << buckets) - 1);
    uint32_t length = (uint32_t)list[LIST_BUCKETS + LIST_LENGTH_INDEX * sizeof length / search->remote->word];
    return (uint32_t)list[LIST_BUCKETS] == capacity && length <= MIN(capacity, MAX_ENTRIES) ? length : 0;
}

static bool add_block(const struct search *search, uint64_t block)
{
    search->remote->failed = block % LEAST_BLOCK_SIZE;
    uint16_t size = remote_u16(search->remote, block + BLOCK_SLOT_SIZE_OFFSET);
    if (!size || size % OBJECT_ALIGNMENT || size > LEAST_BLOCK_SIZE / 2 ||
        remote_u32(search->remote, block + BLOCK_STATE_OFFSET) > BLOCK_SWEEPING)
        return false;
    vector_push(&search->spaces->blocks, block);
    return true;
}

static bool add_large_object(const struct search *search, uint64_t header, unsigned size_index,
                             unsigned words)
{
    uint64_t size = field(search, header, size_index) & -(uint64_t)OBJECT_ALIGNMENT;
    uint64_t header_size = words * search->remote->word,
             object = header + header_size + -header_size % OBJECT_ALIGNMENT;
    if (size < SMALL_OBJECT_LIMIT || size > MAX_OBJECT_SIZE || !search->is_object(search->context, object))
        return false;
    vector_push(&search->spaces->large_objects, {.start = object, .end = object + size});
    return true;
}

/* Other lists have this form too, so one is given up unless its first entries fit. */
static void read_list(const struct search *search, const uint64_t *list, uint32_t length)
{
    uint64_t tried = 0, blocks = 0, large = 0;
    for (uint64_t bucket = 0, first = 0; first < length; first += (uint64_t)FIRST_BUCKET_SIZE << bucket++) {
        for (uint64_t i = 0; i < MIN((uint64_t)FIRST_BUCKET_SIZE << bucket, length - first); i++) {
            uint64_t entry = field(search, list[bucket], i) & ~(uint64_t)ENTRY_TAGS;
            if (search->remote->failed || (!blocks && !large && tried == ENTRIES_TO_TRY))
                return;
            tried += entry != 0;
            if (entry && !blocks && add_large_object(search, entry, UNLINKED_SIZE, UNLINKED_WORDS))
                large++;
            else if (entry && !large)
                blocks += add_block(search, entry);
        }
    }
}

static void read_linked_objects(const struct search *search, uint64_t header, struct map *seen)
{
    while (header && seen->count < MAX_ENTRIES && !(*map_slot(seen, header))++ &&
           add_large_object(search, header, LINKED_SIZE, LINKED_WORDS))
        header = field(search, header, LINKED_NEXT);
}

static bool read_fragment(const struct search *search, uint64_t fragment, struct heap_range *unused)
{
    uint64_t start = field(search, fragment, FRAGMENT_START);
    *unused = (struct heap_range){.start = field(search, fragment, FRAGMENT_FREE),
                                  .end = field(search, fragment, FRAGMENT_END)};
    return search->spaces->nursery.start <= start && start <= unused->start && unused->start <= unused->end &&
           start < unused->end && unused->end <= search->spaces->nursery.end;
}

/* The allocator has two variables: the fragments that have room, and all of them in order. */
static bool read_allocator(const struct search *search, uint64_t with_room, uint64_t fragment)
{
    heap_range_vector *unused = &search->spaces->unused;
    struct heap_range range;
    bool is_listed = !with_room;
    unused->count = 0;
    for (; unused->count < MAX_FRAGMENTS && read_fragment(search, fragment, &range);
         fragment = field(search, fragment, FRAGMENT_NEXT_IN_ORDER)) {
        is_listed |= fragment == with_room;
        vector_push(unused, range);
    }
    vector_sort(unused, compare_leading_key);
    return unused->count && !fragment && is_listed;
}

/* The list of spare fragments can pass for an allocator with no room, so one that has some is tried first. */
static bool find_allocator(const struct search *search)
{
    for (int has_room = 1; has_room >= 0; has_room--)
        for (size_t i = 0; i + 1 < search->count; i++)
            if ((search->variables[i] != 0) == has_room &&
                read_allocator(search, search->variables[i], search->variables[i + 1]))
                return true;
    return false;
}

static bool borders_on_memory(const struct search *search, uint64_t address)
{
    uint8_t byte;
    return address && (memory_read(search->remote->source, address, &byte, 1) ||
                       memory_read(search->remote->source, address - 1, &byte, 1));
}

/* Its size is a power of two, to which it is aligned. */
static void find_nursery(const struct search *search)
{
    uint64_t bounds[MAX_BOUNDS];
    size_t count = 0;
    for (size_t i = 0; i < search->count && count < MAX_BOUNDS; i++)
        if (search->variables[i] % LEAST_NURSERY_SIZE == 0 && borders_on_memory(search, search->variables[i]))
            bounds[count++] = search->variables[i];
    qsort(bounds, count, sizeof *bounds, compare_leading_key);
    for (uint64_t size = MOST_NURSERY_SIZE; size >= LEAST_NURSERY_SIZE; size /= 2) {
        for (size_t i = 0; i < count; i++) {
            uint64_t start = bounds[i], end = start + size;
            search->spaces->nursery = (struct heap_range){.start = start, .end = end};
            if (start % size == 0 && (!i || start != bounds[i - 1]) &&
                bsearch(&end, bounds, count, sizeof *bounds, compare_leading_key) && find_allocator(search))
                return;
        }
    }
    search->spaces->nursery = (struct heap_range){0};
}

void heap_spaces_find(struct heap_spaces *spaces, struct remote *remote, const uint64_t *variables,
                      size_t count, object_test *is_object, void *context)
{
    struct search search = {.spaces = spaces,
                            .remote = remote,
                            .variables = variables,
                            .count = count,
                            .is_object = is_object,
                            .context = context};
    for (size_t i = 0; i + LIST_WORDS <= count; i++)
        if (variables[i])
            read_list(&search, &variables[i], list_length(&search, &variables[i]));
    struct map seen = {0};
    for (size_t i = 0, is_linked = !spaces->large_objects.count; is_linked && i < count; i++)
        read_linked_objects(&search, variables[i], &seen);
    map_deinit(&seen);
    uint64_t bits = spaces->blocks.count < BLOCKS_TO_TELL_SIZE ? LEAST_BLOCK_SIZE : MOST_BLOCK_SIZE;
    vector_for_each (block, &spaces->blocks)
        bits |= *block;
    spaces->block_size = (uint32_t)(bits & -bits);
    find_nursery(&search);
}

void heap_spaces_deinit(struct heap_spaces *spaces)
{
    vector_deinit(&spaces->blocks);
    vector_deinit(&spaces->large_objects);
    vector_deinit(&spaces->unused);
}
