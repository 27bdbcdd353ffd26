/* What the files of this folder share. Each recognises some kinds of wait, and finds their owners. */
#pragma once

#include "runtime/libc/futex.h"
#include "runtime/libc/symbols.h"

struct libc {
    struct runtime runtime;
    struct process *process;
    struct libc_symbols symbols;
    struct text file_locks; /* The text of /proc/locks. */
    uint64_t file_locks_time;
};

/* A wait's first note says how its owner is found; the rest depend on that. */
enum { NOTE_METHOD, NOTE_FIRST, NOTE_SECOND, NOTE_WAITING_PC };

enum owner_method {
    OWNER_NONE,
    OWNER_OF_MUTEX,
    OWNER_OF_RWLOCK,
    OWNER_OF_JOIN,
    OWNER_OF_ONCE,
    OWNER_OF_GUARD,
    OWNER_OF_FILE,
};

/* `function` is the innermost blocking function on the stack that has a name. */
bool libc_find_wait(struct libc *libc, const struct futex_wait *futex, enum blocking_function function,
                    struct lock_wait *wait);
int32_t libc_mutex_owner(struct libc *libc, const struct lock_wait *wait);
int32_t libc_rwlock_owner(struct libc *libc, const struct lock_wait *wait);
int32_t libc_join_owner(struct libc *libc, const struct lock_wait *wait);

bool initializer_find_wait(struct libc *libc, const struct sampled_thread *thread,
                           const struct futex_wait *futex, struct lock_wait *wait);
int32_t initializer_once_owner(struct libc *libc, const struct lock_wait *wait);
int32_t initializer_guard_owner(struct libc *libc, const struct lock_wait *wait);

bool file_lock_find_wait(struct libc *libc, const struct system_call *call, struct lock_wait *wait);
int32_t file_lock_owner(struct libc *libc, const struct lock_wait *wait);
