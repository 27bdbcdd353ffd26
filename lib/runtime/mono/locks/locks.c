#include "base/alloc.h"
#include "base/wait_kind.h"
#include "runtime/mono/locks/waits.h"

/* In words: MonoThreadHandle (mono/utils/mono-threads.h), whose event lists the conditions of its waiters. */
enum { HANDLE_CONDITIONS = 2, ARRAY_LENGTH = 1, MAX_JOINERS = 4096 };
/* With the interpreter no frame is managed. */
enum { MAX_RUNTIME_FRAMES = 16 };

struct mono_locks *mono_locks_create(const struct mono_binary *binary, const struct mono_layout *layout)
{
    struct mono_locks *locks = xcalloc(1, sizeof *locks);
    locks->objects = (struct mono_objects){.binary = binary, .layout = layout};
    remote_init(&locks->objects.remote, &binary->process->memory, binary->process->arch->word_size);
    locks->threads.objects = &locks->objects;
    return locks;
}

void mono_locks_destroy(struct mono_locks *locks)
{
    mono_monitors_forget(locks);
    mono_threads_deinit(&locks->threads);
    remote_deinit(&locks->objects.remote);
    free(locks);
}

bool mono_locks_name_thread(struct mono_locks *locks, int32_t id, struct text *name)
{
    bool is_absent;
    remote_refresh(&locks->objects.remote);
    const struct mono_thread *thread = mono_threads_find(&locks->threads, KEY_ID, (uint32_t)id, &is_absent);
    return thread && mono_threads_name(&locks->threads, thread, name);
}

void mono_waiter_read_words(struct mono_locks *locks, struct mono_waiter *waiter, uint64_t start,
                            uint64_t end)
{
    const struct walk *walk = waiter->thread->walk;
    word_vector *words = &waiter->words;
    words->count = 0;
    read_stack_words(waiter->thread->stack, locks->objects.remote.word, start, end, words);
    size_t kept = 0;
    vector_for_each (word, words)
        if (mono_could_be_pointer(&locks->objects, *word) &&
            (*word < walk->frames.items->sp || *word > walk->highest_address))
            words->items[kept++] = *word;
    words->count = kept;
    vector_sort(words, compare_leading_key);
    kept = 0;
    vector_for_each (word, words)
        if (!kept || words->items[kept - 1] != *word)
            words->items[kept++] = *word;
    words->count = kept;
}

static bool handle_has_waiter(struct mono_objects *objects, uint64_t handle, const struct futex_wait *futex)
{
    uint64_t word = objects->remote.word, array = mono_peek(objects, handle + HANDLE_CONDITIONS * word);
    uint32_t count = mono_peek_u32(objects, array + ARRAY_LENGTH * word);
    uint64_t conditions = mono_peek(objects, array);
    for (uint32_t i = 0; i < count && count <= MAX_JOINERS; i++)
        if (futex_is_in_condition(futex, mono_peek(objects, conditions + i * word)))
            return true;
    return false;
}

static bool find_join(struct mono_locks *locks, const struct mono_waiter *waiter, struct lock_wait *wait)
{
    vector_for_each (word, &waiter->words) {
        bool is_absent;
        const struct mono_thread *thread =
            handle_has_waiter(&locks->objects, *word, &waiter->futex)
                ? mono_threads_find(&locks->threads, KEY_HANDLE, *word, &is_absent)
                : NULL;
        if (!thread)
            continue;
        *wait = (struct lock_wait){.kind = WAIT_KIND_JOIN,
                                   .address = *word,
                                   .notes = {MONO_OWNER_OF_JOIN, thread->keys[KEY_MANAGED_ID]}};
        return true;
    }
    return false;
}

/* The end of the frames that the runtime made for this wait, and of the managed one that called it. */
static uint64_t end_of_runtime_frames(const struct mono_locks *locks, const struct walk *walk)
{
    const struct unwound_frame *frames = walk->frames.items;
    size_t last = MIN(walk->frames.count - 1, (size_t)MAX_RUNTIME_FRAMES), index = 0;
    bool is_monos = false;
    for (; index < last && !frames[index].identity; index++)
        is_monos |= frames[index].module == locks->objects.binary->module;
    return is_monos ? frames[MIN(index + 1, last)].sp : 0;
}

bool mono_locks_find_wait(struct mono_locks *locks, const struct sampled_thread *thread,
                          struct lock_wait *wait)
{
    struct mono_waiter waiter = {.thread = thread};
    /* The runtime's own variables are what sleeping and idle threads wait on. */
    if (!futex_wait_of(thread, &waiter.futex) || mono_is_in_binary(&locks->objects, waiter.futex.address))
        return false;
    uint64_t start = thread->walk->frames.items->sp, end = end_of_runtime_frames(locks, thread->walk);
    if (!end)
        return false;
    remote_refresh(&locks->objects.remote);
    /* A Mono whose threads cannot be listed is too old for the rest to be trusted. */
    if (!locks->threads.table && mono_owner_with_key(locks, KEY_ID, (uint32_t)thread->id) <= 0)
        return false;
    mono_waiter_read_words(locks, &waiter, start, end);
    bool found = waiter.futex.address >= start && waiter.futex.address < end
                     ? find_join(locks, &waiter, wait)
                     : mono_handle_find_wait(locks, &waiter, wait) ||
                           mono_monitor_find_entry(locks, &waiter, wait) ||
                           mono_initializer_find_wait(locks, &waiter, wait);
    wait->notes[MONO_NOTE_WAITER] = (uint32_t)thread->id;
    vector_deinit(&waiter.words);
    return found;
}

int32_t mono_owner_with_key(struct mono_locks *locks, enum thread_key key, uint64_t value)
{
    bool is_absent = false;
    const struct mono_thread *thread =
        value ? mono_threads_find(&locks->threads, key, value, &is_absent) : NULL;
    return thread ? (int32_t)thread->keys[KEY_ID] : is_absent ? OWNER_EXITED : OWNER_UNKNOWN;
}

static int32_t read_owner(struct mono_locks *locks, const struct lock_wait *wait)
{
    uint64_t method = wait->notes[MONO_NOTE_METHOD], subject = wait->notes[MONO_NOTE_SUBJECT];
    remote_refresh(&locks->objects.remote);
    if (method == MONO_OWNER_OF_MONITOR)
        return mono_monitor_owner(locks, wait);
    if (method == MONO_OWNER_OF_SLIM_LOCK)
        return mono_slim_lock_owner(locks, wait);
    if (method == MONO_OWNER_NONE ||
        (method == MONO_OWNER_OF_INITIALIZER && mono_initializer_is_done(locks, wait)))
        return OWNER_UNKNOWN;
    /* The end of a thread ends these waits, so one that is missing is no news. */
    int32_t owner = method == MONO_OWNER_OF_JOIN
                        ? mono_owner_with_key(locks, KEY_MANAGED_ID, subject)
                        : mono_owner_with_key(locks, KEY_PTHREAD, mono_peek(&locks->objects, subject));
    return MAX(owner, OWNER_UNKNOWN);
}

/* Mono's locks are recursive, or else throw. A waiter that owns one has just been given it. */
int32_t mono_locks_find_owner(struct mono_locks *locks, const struct lock_wait *wait)
{
    int32_t owner = read_owner(locks, wait);
    bool is_own = owner == (int32_t)wait->notes[MONO_NOTE_WAITER];
    return is_own && wait->notes[MONO_NOTE_METHOD] != MONO_OWNER_OF_JOIN ? OWNER_UNKNOWN : owner;
}
