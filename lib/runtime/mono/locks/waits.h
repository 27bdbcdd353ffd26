/* What the files that recognise Mono's waits share. */
#pragma once

#include "runtime/mono/locks/locks.h"
#include "runtime/mono/locks/threads.h"

struct mono_locks {
    struct mono_objects objects;
    struct mono_threads threads;
    struct map monitors;        /* From an address to its struct monitor_history. */
    uint64_t initializer_table; /* Once it has been found. */
    struct slim_lock_layout {
        uint64_t class;
        uint32_t writer, upgrader, events[4];
    } slim_lock;
};

/* A blocked thread, and the words of its stack from its innermost managed frame down. */
struct mono_waiter {
    const struct sampled_thread *thread;
    struct futex_wait futex;
    word_vector words; /* Sorted and distinct. */
};

/* A wait's first note says how its owner is found; the rest depend on that. */
enum { MONO_NOTE_METHOD, MONO_NOTE_SUBJECT, MONO_NOTE_WAITER };

enum mono_owner_method {
    MONO_OWNER_NONE,
    MONO_OWNER_OF_MONITOR,     /* The subject is the object. */
    MONO_OWNER_OF_PTHREAD,     /* The subject is the address of a pthread_t. */
    MONO_OWNER_OF_INITIALIZER, /* The subject is the address of a pthread_t, too. */
    MONO_OWNER_OF_JOIN,        /* The subject is the managed id. */
    MONO_OWNER_OF_SLIM_LOCK,
};

/* Replaces the words with the distinct ones in a range of the stack that could be pointers. */
void mono_waiter_read_words(struct mono_locks *locks, struct mono_waiter *waiter, uint64_t start,
                            uint64_t end);
/* A thread's id; or OWNER_EXITED or OWNER_UNKNOWN. */
int32_t mono_owner_with_key(struct mono_locks *locks, enum thread_key key, uint64_t value);

bool mono_monitor_find_entry(struct mono_locks *locks, const struct mono_waiter *waiter,
                             struct lock_wait *wait);
/* For Monitor.Wait, which sleeps on an event of its own. */
bool mono_monitor_find_pulse(struct mono_locks *locks, const struct mono_waiter *waiter, uint64_t event,
                             struct lock_wait *wait);
int32_t mono_monitor_owner(struct mono_locks *locks, const struct lock_wait *wait);
void mono_monitors_forget(struct mono_locks *locks);

/* Mutex, Semaphore, the events, and what is built on them. */
bool mono_handle_find_wait(struct mono_locks *locks, struct mono_waiter *waiter, struct lock_wait *wait);
int32_t mono_slim_lock_owner(struct mono_locks *locks, const struct lock_wait *wait);

bool mono_initializer_find_wait(struct mono_locks *locks, const struct mono_waiter *waiter,
                                struct lock_wait *wait);
bool mono_initializer_is_done(struct mono_locks *locks, const struct lock_wait *wait);
