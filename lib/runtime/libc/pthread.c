/*
 * glibc's mutexes, rwlocks and joins. A stripped library lacks the names of the inner functions that these
 * block in, so a wait is told mostly by the futex's value and by the structure around it.
 */
#include "base/wait_kind.h"
#include "runtime/libc/waits.h"

/* The kernel's PID_MAX_LIMIT and FUTEX_TID_MASK. */
enum { MAX_THREAD_ID = 1 << 22, FUTEX_OWNER_MASK = 0x3fffffff };
/* Bits of a mutex's kind, from nptl/pthreadP.h. Those for lock elision are among the known ones. */
enum {
    TYPE_MASK = 3,
    TYPE_RECURSIVE = 1,
    KIND_ROBUST = 16,
    KIND_INHERITS_PRIORITY = 32,
    KIND_PROTECTS_PRIORITY = 64,
    KIND_SHARED = 128,
    KNOWN_KIND_BITS = 0x3f3,
    PRIORITY_SHIFT = 19,
    LOCKED_WITH_WAITERS = 2,
};
/* Offsets in struct __pthread_rwlock_arch_t (bits/struct_rwlock.h), and its bits, from glibc 2.25 on. */
enum { PHASE_FUTEX = 8, WRITERS_FUTEX = 12, WRITER_64 = 24, WRITER_32 = 28, IN_WRITE_PHASE = 1, TAKEN = 3 };

/* struct __pthread_mutex_s (bits/struct_mutex.h). */
struct mutex {
    uint32_t lock, count, owner, users, kind;
};

static bool is_thread_id(uint64_t number)
{
    return number && number <= MAX_THREAD_ID;
}

/* False where what is there is no mutex of glibc's. */
static bool read_mutex(struct process *process, uint64_t address, struct mutex *mutex)
{
    if (address % process->arch->word_size || !memory_read(&process->memory, address, mutex, sizeof *mutex))
        return false;
    if (process->arch->word_size == 4) {
        uint32_t kind = mutex->users;
        mutex->users = mutex->kind;
        mutex->kind = kind;
    }
    uint32_t kind = mutex->kind, state = mutex->lock;
    if (kind & KIND_PROTECTS_PRIORITY) {
        kind %= 1U << PRIORITY_SHIFT;
        state %= 1U << PRIORITY_SHIFT;
    }
    if (kind & ~(uint32_t)KNOWN_KIND_BITS)
        return false;
    /* With these the kernel reads the owner from the futex, where it is sooner right than in the field. */
    if (kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY))
        mutex->owner = state & FUTEX_OWNER_MASK;
    else if (state > LOCKED_WITH_WAITERS || mutex->count > ((kind & TYPE_MASK) == TYPE_RECURSIVE ? ~0U : 1U))
        return false;
    mutex->owner = state ? mutex->owner : 0;
    return mutex->owner <= MAX_THREAD_ID && mutex->users <= MAX_THREAD_ID;
}

static bool fits_futex(const struct mutex *mutex, const struct futex_wait *futex)
{
    if (mutex->kind & KIND_INHERITS_PRIORITY)
        return futex->operation == FUTEX_OP_LOCK_PI;
    if (mutex->kind & KIND_ROBUST)
        return futex->value >> 31 && !futex->is_private;
    return futex->value % (1U << PRIORITY_SHIFT) == LOCKED_WITH_WAITERS &&
           futex->is_private == !(mutex->kind & KIND_SHARED);
}

/*
 * The kernel refuses a priority-inheriting lock that would close a cycle, or whose owner is gone. glibc then
 * sleeps for good on a zero in its stack, and keeps no pointer to the mutex.
 */
static bool find_mutex(struct libc *libc, const struct futex_wait *futex, bool is_named,
                       struct lock_wait *wait)
{
    struct mutex mutex = {0};
    bool was_refused = !futex->value && futex->operation != FUTEX_OP_LOCK_PI;
    bool is_known =
        !was_refused && read_mutex(libc->process, futex->address, &mutex) && fits_futex(&mutex, futex);
    /* The library's inner locks, as for malloc, are a bare futex with anything after it. */
    if (!is_named && !(is_known && mutex.owner && mutex.users))
        return false;
    *wait = (struct lock_wait){.kind = "mutex",
                               .address = was_refused ? 0 : futex->address,
                               .is_shared = is_known && (mutex.kind & KIND_SHARED),
                               .notes = {is_known ? OWNER_OF_MUTEX : OWNER_NONE}};
    return true;
}

int32_t libc_mutex_owner(struct libc *libc, const struct lock_wait *wait)
{
    struct mutex mutex;
    return read_mutex(libc->process, wait->address, &mutex) ? (int32_t)mutex.owner : OWNER_UNKNOWN;
}

/* Writers queue on one futex, and wait for the readers on another. Readers wait on that, or on their count.
 */
static bool find_rwlock(const struct futex_wait *futex, bool is_writer, struct lock_wait *wait)
{
    unsigned offset = futex->value > TAKEN                 ? 0
                      : is_writer && futex->value == TAKEN ? WRITERS_FUTEX
                                                           : PHASE_FUTEX;
    bool is_known = futex->value && futex->operation == FUTEX_OP_WAIT_BITSET;
    *wait = (struct lock_wait){.kind = "rwlock",
                               .address = futex->address - (is_known ? offset : 0),
                               .is_shared = !futex->is_private,
                               .notes = {is_known ? OWNER_OF_RWLOCK : OWNER_NONE}};
    return true;
}

int32_t libc_rwlock_owner(struct libc *libc, const struct lock_wait *wait)
{
    uint32_t words[WRITER_32 / 4 + 1];
    if (!memory_read(&libc->process->memory, wait->address, words, sizeof words))
        return OWNER_UNKNOWN;
    uint32_t writer = words[(libc->process->arch->word_size == 8 ? WRITER_64 : WRITER_32) / 4];
    return (words[0] & IN_WRITE_PHASE) && words[WRITERS_FUTEX / 4] <= TAKEN && is_thread_id(writer)
               ? (int32_t)writer
               : OWNER_UNKNOWN;
}

/* The futex is the id in struct pthread (nptl/descr.h), which follows the links of a list of all threads. */
static bool find_join(struct process *process, const struct futex_wait *futex, struct lock_wait *wait)
{
    unsigned word = process->arch->word_size;
    uint64_t links = futex->address - 2 * word, next, back;
    if (futex->is_private || !is_thread_id(futex->value) ||
        !memory_read_word(&process->memory, links, word, &next) ||
        !memory_read_word(&process->memory, next + word, word, &back) || back != links)
        return false;
    *wait = (struct lock_wait){
        .kind = WAIT_KIND_JOIN, .address = futex->address, .notes = {OWNER_OF_JOIN, futex->value}};
    return true;
}

int32_t libc_join_owner(struct libc *libc, const struct lock_wait *wait)
{
    uint64_t id;
    return memory_read_word(&libc->process->memory, wait->address, 4, &id) && id == wait->notes[NOTE_FIRST]
               ? (int32_t)id
               : OWNER_UNKNOWN;
}

/* struct new_sem (nptl/internaltypes.h) has the value, then its waiters and a flag; on 32 bits, the flag
 * first. */
static bool is_semaphore(struct process *process, const struct futex_wait *futex)
{
    enum { SHARED_FLAG = 128 };
    bool is_wide = process->arch->word_size == 8;
    uint32_t words[4];
    return futex->operation == FUTEX_OP_WAIT_BITSET && futex->value <= 1 &&
           memory_read(&process->memory, futex->address, words, sizeof words) &&
           is_thread_id(words[is_wide ? 1 : 3]) &&
           words[is_wide ? 2 : 1] == (futex->is_private ? 0 : SHARED_FLAG);
}

bool libc_find_wait(struct libc *libc, const struct futex_wait *futex, enum blocking_function function,
                    struct lock_wait *wait)
{
    if (function == FUNCTION_READ_LOCK || function == FUNCTION_WRITE_LOCK)
        return find_rwlock(futex, function == FUNCTION_WRITE_LOCK, wait);
    /* A condition's wait ends by taking the mutex again, with another operation. */
    bool is_signalled = function == FUNCTION_CONDITION || function == FUNCTION_SEMAPHORE;
    if (!(is_signalled && futex->operation == FUTEX_OP_WAIT_BITSET) &&
        (find_join(libc->process, futex, wait) || find_mutex(libc, futex, function == FUNCTION_MUTEX, wait)))
        return true;
    /* A condition has two futexes, side by side. */
    *wait =
        (struct lock_wait){.kind = function == FUNCTION_CONDITION ? WAIT_KIND_CONDITION : WAIT_KIND_SEMAPHORE,
                           .address = futex->address & ~(function == FUNCTION_CONDITION ? UINT64_C(7) : 0)};
    return is_signalled || (function == FUNCTION_NAMELESS && is_semaphore(libc->process, futex));
}
