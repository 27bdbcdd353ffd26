/* A wait for the thread that runs a static constructor. See TypeInitializationLock in mono/metadata/object.c.
 */
#include "runtime/mono/locks/waits.h"

/* The lock has a pthread_t and these two ints, then a mutex and a condition. */
enum { LOCK_USERS = 0, LOCK_IS_DONE = 4, LOCK_INTS_SIZE = 8, MAX_USERS = 1 << 20 };
/* In words: struct _GHashTable and its Slot (mono/eglib/ghashtable.c). */
enum { HASH_BUCKETS = 2, HASH_SIZE = 3, SLOT_VALUE = 1, SLOT_NEXT = 2, MAX_CHAIN = 16 };

/* The table's hash of a pointer is its low half. */
static bool table_maps(struct mono_objects *objects, uint64_t table, uint64_t key, uint64_t value)
{
    uint64_t word = objects->remote.word;
    uint32_t size = mono_peek_u32(objects, table + HASH_SIZE * word);
    uint64_t slot = size ? mono_peek(objects, mono_peek(objects, table + HASH_BUCKETS * word) +
                                                  (uint32_t)key % size * word)
                         : 0;
    for (unsigned i = 0; slot && i < MAX_CHAIN; i++, slot = mono_peek(objects, slot + SLOT_NEXT * word))
        if (mono_peek(objects, slot) == key)
            return mono_peek(objects, slot + SLOT_VALUE * word) == value;
    return false;
}

/* A second table has the lock under the waiter's pthread_t, which leads to no class. */
static bool name_from_table(struct mono_objects *objects, uint64_t table, const struct mono_waiter *waiter,
                            struct lock_wait *wait)
{
    for (size_t i = 0; i < waiter->words.count && !*wait->object; i++)
        if (table_maps(objects, table, waiter->words.items[i], wait->address))
            mono_describe_class(objects, mono_peek(objects, waiter->words.items[i]), wait->object);
    return *wait->object;
}

static void name_class(struct mono_locks *locks, const struct mono_waiter *waiter, struct lock_wait *wait)
{
    struct mono_objects *objects = &locks->objects;
    if (locks->initializer_table) {
        name_from_table(objects, locks->initializer_table, waiter, wait);
        return;
    }
    word_vector globals = {0};
    mono_list_globals(objects, &globals);
    for (size_t i = 0; i < globals.count && !locks->initializer_table; i++)
        if (mono_is_in_binary(objects, mono_peek(objects, globals.items[i])) &&
            name_from_table(objects, globals.items[i], waiter, wait))
            locks->initializer_table = globals.items[i];
    vector_deinit(&globals);
}

bool mono_initializer_find_wait(struct mono_locks *locks, const struct mono_waiter *waiter,
                                struct lock_wait *wait)
{
    struct mono_objects *objects = &locks->objects;
    uint64_t word = objects->remote.word;
    uint64_t condition = (word + LOCK_INTS_SIZE + libc_mutex_size(objects->binary->process->arch) + 7) & ~7U;
    vector_for_each (lock, &waiter->words) {
        if (!futex_is_in_condition(&waiter->futex, *lock + condition))
            continue;
        uint32_t users = mono_peek_u32(objects, *lock + word + LOCK_USERS);
        if (users < 2 || users > MAX_USERS ||
            mono_owner_with_key(locks, KEY_PTHREAD, mono_peek(objects, *lock)) <= 0)
            continue;
        *wait = (struct lock_wait){
            .kind = "type-initializer", .address = *lock, .notes = {MONO_OWNER_OF_INITIALIZER, *lock}};
        name_class(locks, waiter, wait);
        return true;
    }
    return false;
}

bool mono_initializer_is_done(struct mono_locks *locks, const struct lock_wait *wait)
{
    return mono_peek_u32(&locks->objects, wait->address + locks->objects.remote.word + LOCK_IS_DONE);
}
