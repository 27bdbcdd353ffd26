#include "runtime/mono/locks/threads.h"

#include <string.h>

#include "runtime/common/unicode.h"

/* In words: struct _MonoGHashTable (mono/metadata/mono-hash.c). Its size and its count follow as two ints. */
enum { HASH_FUNCTION = 0, HASH_KEYS = 2, HASH_VALUES = 3, HASH_SIZE = 4 };
enum { MAX_TABLE_SIZE = 1 << 18, MAX_NAME_LENGTH = 4096, MAX_ID_OFFSET = 1024, MAX_THREAD_ID = 1 << 22 };
enum { THREAD_STATE_STOPPED = 16 };
/* For each thread that the last listing had. It keeps listings to a small part of our time. */
#define LISTING_INTERVAL (100 * MICROSECOND)
#define FIRST_SEARCH_INTERVAL (20 * MILLISECOND)

void mono_threads_deinit(struct mono_threads *threads)
{
    vector_deinit(&threads->list);
    for (size_t key = 0; key < THREAD_KEY_COUNT; key++)
        map_deinit(&threads->indexes[key]);
}

/* False where the table was changing, or is none. */
static bool read_table(struct mono_objects *objects, uint64_t table, size_t limit, word_vector *values)
{
    uint64_t word = objects->remote.word, array = mono_peek(objects, table + HASH_VALUES * word);
    uint32_t size = mono_peek_u32(objects, table + HASH_SIZE * word);
    uint32_t count = mono_peek_u32(objects, table + HASH_SIZE * word + 4);
    if (size > MAX_TABLE_SIZE || !count || count > size)
        return false;
    for (uint32_t i = 0; i < size && values->count < limit; i++) {
        uint64_t value = mono_peek(objects, array + i * word);
        if (objects->remote.failed)
            return false;
        if (value)
            vector_push(values, value);
    }
    return values->count == MIN(count, limit);
}

static bool read_offsets(struct mono_threads *threads, uint64_t class)
{
    static const char *const names[THREAD_KEY_COUNT] = {[KEY_SMALL_ID] = "small_id",
                                                        [KEY_MANAGED_ID] = "managed_id",
                                                        [KEY_PTHREAD] = "thread_id",
                                                        [KEY_HANDLE] = "handle"};
    for (size_t key = 0; key < THREAD_KEY_COUNT; key++)
        if (names[key] &&
            !(threads->key_offsets[key] = mono_field_offset(threads->objects, class, names[key])))
            return false;
    threads->name_offset = mono_field_offset(threads->objects, class, "name_chars");
    threads->has_wide_names = !threads->name_offset;
    if (threads->has_wide_names)
        threads->name_offset = mono_field_offset(threads->objects, class, "name");
    threads->name_length_offset =
        mono_field_offset(threads->objects, class, threads->has_wide_names ? "name_len" : "name_length");
    return (threads->state_offset = mono_field_offset(threads->objects, class, "state"));
}

/* The id is the member of the C library's structure that names a different live thread for each. */
static bool find_id_offset(struct mono_threads *threads, const word_vector *two)
{
    struct mono_objects *objects = threads->objects;
    struct process *process = objects->binary->process;
    for (uint32_t offset = 0; offset < MAX_ID_OFFSET && process->ops->find_thread; offset += 4) {
        uint32_t ids[2];
        bool fits = true;
        for (size_t i = 0; i < 2; i++) {
            uint64_t pthread = mono_peek(objects, two->items[i] + threads->key_offsets[KEY_PTHREAD]);
            ids[i] = mono_peek_u32(objects, pthread + offset);
            fits &= ids[i] && ids[i] <= MAX_THREAD_ID;
        }
        if (fits && ids[0] != ids[1] && process->ops->find_thread(process, (int32_t)ids[0]) &&
            process->ops->find_thread(process, (int32_t)ids[1])) {
            threads->key_offsets[KEY_ID] = offset;
            return true;
        }
    }
    return false;
}

static bool is_thread_table(struct mono_threads *threads, uint64_t table)
{
    struct mono_objects *objects = threads->objects;
    word_vector two = {0};
    bool fits =
        mono_is_in_binary(objects, mono_peek(objects, table + HASH_FUNCTION * objects->remote.word)) &&
        read_table(objects, table, 2, &two) && two.count == 2 &&
        mono_class_is_named(objects, mono_class_of(objects, two.items[0]), "InternalThread") &&
        read_offsets(threads, mono_class_of(objects, two.items[0])) && find_id_offset(threads, &two);
    vector_deinit(&two);
    return fits;
}

static void find_table(struct mono_threads *threads)
{
    word_vector globals = {0};
    mono_list_globals(threads->objects, &globals);
    for (size_t i = 0; i < globals.count && !threads->table; i++)
        threads->table = is_thread_table(threads, globals.items[i]) ? globals.items[i] : 0;
    vector_deinit(&globals);
}

/* False for one that is starting or has ended. */
static bool read_thread(const struct mono_threads *threads, uint64_t object, struct mono_thread *thread)
{
    struct mono_objects *objects = threads->objects;
    const uint32_t *offsets = threads->key_offsets;
    *thread = (struct mono_thread){
        .object = object,
        .keys = {[KEY_SMALL_ID] = mono_peek_u32(objects, object + offsets[KEY_SMALL_ID]),
                 [KEY_MANAGED_ID] = mono_peek_u32(objects, object + offsets[KEY_MANAGED_ID]),
                 [KEY_PTHREAD] = mono_peek(objects, object + offsets[KEY_PTHREAD]),
                 [KEY_HANDLE] = mono_peek(objects, object + offsets[KEY_HANDLE])}};
    thread->keys[KEY_ID] = mono_peek_u32(objects, thread->keys[KEY_PTHREAD] + offsets[KEY_ID]);
    return thread->keys[KEY_ID] && thread->keys[KEY_ID] <= MAX_THREAD_ID &&
           !(mono_peek_u32(objects, object + threads->state_offset) & THREAD_STATE_STOPPED);
}

const struct mono_thread *mono_threads_recall(const struct mono_threads *threads, enum thread_key key,
                                              uint64_t value)
{
    const uint64_t *index = map_find(&threads->indexes[key], value);
    return index ? &threads->list.items[*index] : NULL;
}

static int compare_managed_ids(const void *left, const void *right)
{
    return COMPARE(((const struct mono_thread *)left)->keys[KEY_MANAGED_ID],
                   ((const struct mono_thread *)right)->keys[KEY_MANAGED_ID]);
}

/*
 * Managed ids count up, whereas a thread gets the lowest small id that is free. So it is the first with its
 * small id where all older threads are still there, or where the two ids have kept step.
 */
static void judge_small_ids(struct mono_threads *threads)
{
    enum { FINALIZER = 1 };
    const struct mono_thread *list = threads->list.items;
    for (size_t i = FINALIZER + 1; i < threads->list.count; i++)
        threads->list.items[i].may_share_small_id =
            list[i].keys[KEY_MANAGED_ID] != list[FINALIZER].keys[KEY_MANAGED_ID] + i - FINALIZER &&
            list[i].keys[KEY_SMALL_ID] + list[FINALIZER].keys[KEY_MANAGED_ID] <
                list[i].keys[KEY_MANAGED_ID] + list[FINALIZER].keys[KEY_SMALL_ID];
}

static bool list_threads(struct mono_threads *threads)
{
    word_vector objects = {0};
    bool is_whole = read_table(threads->objects, threads->table, SIZE_MAX, &objects);
    __typeof__(threads->list) list = {0};
    threads->listings++;
    vector_for_each (object, &objects) {
        struct mono_thread thread;
        if (!read_thread(threads, *object, &thread))
            continue;
        const struct mono_thread *old =
            mono_threads_recall(threads, KEY_MANAGED_ID, thread.keys[KEY_MANAGED_ID]);
        thread.first_listing = old ? old->first_listing : threads->listings;
        vector_push(&list, thread);
    }
    vector_deinit(&objects);
    mono_threads_deinit(threads);
    threads->list = list;
    vector_sort(&threads->list, compare_managed_ids);
    judge_small_ids(threads);
    for (size_t i = 0; i < list.count; i++)
        for (size_t key = 0; key < THREAD_KEY_COUNT; key++)
            *map_slot(&threads->indexes[key], list.items[i].keys[key]) = i;
    return is_whole;
}

static bool is_unchanged(const struct mono_threads *threads, const struct mono_thread *thread)
{
    struct mono_thread now;
    return read_thread(threads, thread->object, &now) && memcmp(now.keys, thread->keys, sizeof now.keys) == 0;
}

const struct mono_thread *mono_threads_find(struct mono_threads *threads, enum thread_key key, uint64_t value,
                                            bool *is_absent)
{
    *is_absent = false;
    const struct mono_thread *thread = mono_threads_recall(threads, key, value);
    if (thread && is_unchanged(threads, thread))
        return thread;
    struct process *process = threads->objects->binary->process;
    if (process_now(process) < threads->next_listing_time)
        return NULL;
    if (!threads->table) {
        threads->search_interval = MAX(2 * threads->search_interval, FIRST_SEARCH_INTERVAL);
        find_table(threads);
    }
    bool is_whole = threads->table && list_threads(threads);
    threads->next_listing_time =
        process_now(process) +
        (threads->table ? threads->list.count * LISTING_INTERVAL : threads->search_interval);
    thread = mono_threads_recall(threads, key, value);
    *is_absent = is_whole && !thread;
    return thread;
}

bool mono_threads_name(struct mono_threads *threads, const struct mono_thread *thread, struct text *name)
{
    struct mono_objects *objects = threads->objects;
    if (!threads->name_offset || !threads->name_length_offset)
        return false;
    uint64_t address = mono_peek(objects, thread->object + threads->name_offset);
    size_t length = mono_peek_u32(objects, thread->object + threads->name_length_offset);
    uint16_t units[MAX_NAME_LENGTH];
    if (!length || length > MAX_NAME_LENGTH ||
        !memory_read(&objects->remote.memory, address, units, threads->has_wide_names ? 2 * length : length))
        return false;
    if (threads->has_wide_names)
        unicode_append(name, units, length, 2);
    else
        text_append_bytes(name, units, length);
    /* A name that was being replaced may have been freed. */
    remote_refresh(&objects->remote);
    return strlen(name->data) == name->length &&
           mono_peek(objects, thread->object + threads->name_offset) == address;
}
