/*
 * Mono's threads, under each of the ids that its locks use for an owner. They come from the hash table
 * `threads` (mono/metadata/threads.c), which is found by its shape among the runtime's variables. Its values
 * are InternalThread objects, which are pinned while their threads live.
 */
#pragma once

#include "runtime/mono/locks/objects.h"

enum thread_key { KEY_ID, KEY_SMALL_ID, KEY_MANAGED_ID, KEY_PTHREAD, KEY_HANDLE, THREAD_KEY_COUNT };

struct mono_thread {
    uint64_t object;
    uint64_t keys[THREAD_KEY_COUNT]; /* KEY_ID is the kernel's. */
    uint64_t first_listing;          /* The number of the listing that first had it. */
    bool may_share_small_id;         /* With a thread that ended before it began. */
};

struct mono_threads {
    struct mono_objects *objects;
    uint64_t table;
    uint32_t
        key_offsets[THREAD_KEY_COUNT]; /* In InternalThread; that of KEY_ID is in the C library's thread. */
    uint32_t state_offset, name_offset, name_length_offset;
    bool has_wide_names; /* In UTF-16, as before 6.8. */
    VECTOR(struct mono_thread) list;
    struct map indexes[THREAD_KEY_COUNT]; /* From a key to its place in the list. */
    uint64_t listings, next_listing_time, search_interval;
};

void mono_threads_deinit(struct mono_threads *threads);
/* Looks only in the last listing, and reads nothing. */
const struct mono_thread *mono_threads_recall(const struct mono_threads *threads, enum thread_key key,
                                              uint64_t value);
/*
 * The thread that has this key now. It lists the threads again where that is needed and not too soon, so the
 * result lasts until the next call. `is_absent` tells that a whole, new listing lacks it.
 */
const struct mono_thread *mono_threads_find(struct mono_threads *threads, enum thread_key key, uint64_t value,
                                            bool *is_absent);
/* False where the thread has no name. */
bool mono_threads_name(struct mono_threads *threads, const struct mono_thread *thread, struct text *name);
