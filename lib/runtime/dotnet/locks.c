#include "runtime/dotnet/locks.h"

#include <stdio.h>

#include "base/wait_kind.h"
#include "runtime/dotnet/names.h"

#define KIND_MONITOR "monitor"
#define KIND_LOCK "lock"
#define LOCK_TYPE "System.Threading.Lock"

enum {
    ITEM_MONITOR = 0, /* DebugBlockingItem, which a thread keeps on its stack for debuggers. */
    ITEM_TYPE = 16,
    ITEM_IS_ENTERING = 0,
    ITEM_IS_WAITING = 1,
    MONITOR_STATE = 0, /* AwareLock, with which a SyncBlock starts. */
    MONITOR_OWNER = 16,
    MONITOR_SYNC_INDEX = 28,
    SYNC_INDEX_MASK = 0x3ffffff,
    SYNC_ENTRY_BLOCK = 0, /* SyncTableEntry */
    SYNC_ENTRY_OBJECT = 8,
    SYNC_ENTRY_SIZE = 16,
    LOCK_EVENT = 8, /* System.Threading.Lock */
    LOCK_OWNER = 16,
    LOCK_STATE = 20,
    EVENT_SAFE_HANDLE = 8, /* WaitHandle._waitHandle */
    SAFE_HANDLE_VALUE = 8, /* SafeHandle.handle */
    IS_LOCKED = 1,         /* In either state. */
    MAX_WAIT_FRAMES = 32,
    MAX_WAIT_WORDS = 1024,
};

/* The thread is the one that is joined, or else the waiter. */
enum { NOTE_THREAD_ID, NOTE_TYPE, NOTE_STACK_START, NOTE_STACK_COUNT };

/* The part of a stack that a wait's own frames take. */
struct stack_words {
    uint64_t start;
    size_t count;
    uint64_t words[MAX_WAIT_WORDS];
};

static bool read_words(struct memory *memory, uint64_t start, uint64_t count, struct stack_words *stack)
{
    stack->start = start;
    stack->count = (size_t)count;
    return count <= MAX_WAIT_WORDS && memory_read(memory, start, stack->words, stack->count * CLR_WORD);
}

/* Up to the end of the innermost frame whose name starts so. */
static bool read_frames(const struct sampled_thread *thread, const char *prefix, struct stack_words *stack)
{
    const struct unwound_frame *frames = thread->walk->frames.items;
    for (size_t i = 0; i + 1 < thread->walk->frames.count && i < MAX_WAIT_FRAMES; i++)
        if (frames[i].name && starts_with(frames[i].name, prefix))
            return read_words(thread->stack, frames[0].sp, (frames[i + 1].sp - frames[0].sp) / CLR_WORD,
                              stack);
    return false;
}

static bool has_word(const struct stack_words *stack, uint64_t word)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->words[i] == word)
            return true;
    return false;
}

static bool find_monitor(struct clr *clr, uint64_t self, const struct sampled_thread *thread,
                         struct lock_wait *wait)
{
    struct remote *remote = clr_begin_reading(clr);
    uint64_t item = remote_pointer(remote, self + clr->layout.thread_blocking_item), monitor, type;
    /* From the copy, so that it belongs to this very wait. */
    if (item < thread->walk->frames.items[0].sp ||
        !memory_read_word(thread->stack, item + ITEM_MONITOR, CLR_WORD, &monitor) ||
        !memory_read_word(thread->stack, item + ITEM_TYPE, sizeof(uint32_t), &type) || type > ITEM_IS_WAITING)
        return false;
    uint64_t table =
        remote_pointer(remote, clr->layout.sync_table ?: clr_variable(clr, clr->layout.sync_table_index));
    uint64_t entry = table + (uint64_t)(remote_u32(remote, monitor + MONITOR_SYNC_INDEX) & SYNC_INDEX_MASK) *
                                 SYNC_ENTRY_SIZE;
    if (!monitor || remote_pointer(remote, entry + SYNC_ENTRY_BLOCK) != monitor)
        return false;
    wait->kind = type == ITEM_IS_ENTERING ? KIND_MONITOR : WAIT_KIND_CONDITION;
    wait->address = monitor;
    AUTO_TEXT name = {0};
    uint64_t object = remote_pointer(remote, entry + SYNC_ENTRY_OBJECT), still;
    /* A collection may have moved the object meanwhile. */
    if (clr_names_append_type(clr, clr_types_of_object(clr, object), &name) &&
        !starts_with(text_string(&name), "...") &&
        memory_read_word(remote->source, entry + SYNC_ENTRY_OBJECT, CLR_WORD, &still) && still == object)
        snprintf(wait->object, sizeof wait->object, "%s", text_string(&name));
    return true;
}

static uint64_t safe_handle_of_lock(struct clr *clr, uint64_t lock)
{
    struct remote *remote = clr_begin_reading(clr);
    return remote_pointer(remote, remote_pointer(remote, lock + LOCK_EVENT) + EVENT_SAFE_HANDLE);
}

/* Unlike the Lock's address, this outlasts a collection. */
static uint64_t handle_of_lock(struct clr *clr, uint64_t lock)
{
    uint64_t safe_handle = safe_handle_of_lock(clr, lock);
    return remote_pointer(&clr->remote, safe_handle + SAFE_HANDLE_VALUE);
}

/* Other Locks can be on the stack too, but only this one's event is in use further down. */
static bool find_lock(struct clr *clr, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct stack_words stack, below;
    if (!read_frames(thread, LOCK_TYPE ".TryEnterSlow(", &stack) ||
        !read_frames(thread, "System.Threading.WaitHandle.Wait", &below))
        return false;
    uint64_t found = 0;
    for (size_t i = 0; i < stack.count; i++) {
        uint64_t word = stack.words[i];
        bool could_be_object = word > UINT32_MAX && word % CLR_WORD == 0 && word != found;
        uint64_t handle = could_be_object ? safe_handle_of_lock(clr, word) : 0;
        if (!handle || !has_word(&below, handle) || !clr_object_is(clr, word, LOCK_TYPE))
            continue;
        if (found && safe_handle_of_lock(clr, found) != handle)
            return false;
        found = word;
    }
    if (!found)
        return false;
    *wait = (struct lock_wait){.kind = KIND_LOCK,
                               .address = handle_of_lock(clr, found),
                               .object = LOCK_TYPE,
                               .notes = {[NOTE_STACK_START] = below.start + below.count * CLR_WORD,
                                         [NOTE_STACK_COUNT] = stack.count - below.count}};
    wait->notes[NOTE_TYPE] = clr_types_of_object(clr, found);
    return wait->address;
}

/* The runtime passes the address of a variable that holds the other thread's handle. */
static bool waits_on_handle(const struct stack_words *stack, uint64_t handle)
{
    for (size_t i = 0; handle && i < stack->count; i++)
        if (stack->words[i] == handle && has_word(stack, stack->start + i * CLR_WORD))
            return true;
    return false;
}

static bool find_join(struct clr *clr, struct clr_threads *threads, const struct process *process,
                      uint64_t self, const struct sampled_thread *thread, struct lock_wait *wait)
{
    struct stack_words stack;
    if (!read_frames(thread, "System.Threading.Thread.Join(", &stack))
        return false;
    clr_threads_list(threads, clr, process, thread->time);
    for (size_t i = 0; i < stack.count; i++) {
        uint64_t other = stack.words[i];
        const uint64_t *id =
            other != self && other != wait->address ? map_find(&threads->by_address, other) : NULL;
        if (!id || !waits_on_handle(
                       &stack, remote_pointer(clr_begin_reading(clr), other + clr->layout.thread_handle)))
            continue;
        if (wait->address)
            return false;
        *wait =
            (struct lock_wait){.kind = WAIT_KIND_JOIN, .address = other, .notes = {[NOTE_THREAD_ID] = *id}};
    }
    return wait->address;
}

bool clr_find_wait(struct clr *clr, struct clr_threads *threads, const struct process *process, uint64_t self,
                   const struct sampled_thread *thread, struct lock_wait *wait)
{
    if (!find_monitor(clr, self, thread, wait) && !find_lock(clr, thread, wait))
        return find_join(clr, threads, process, self, thread, wait);
    wait->notes[NOTE_THREAD_ID] = (uint64_t)thread->id;
    return true;
}

static int32_t read_owner(struct clr *clr, uint64_t state, uint64_t owner)
{
    struct remote *remote = clr_begin_reading(clr);
    int32_t id = remote_u32(remote, state) & IS_LOCKED ? (int32_t)remote_u32(remote, owner) : 0;
    return id > 0 ? id : OWNER_UNKNOWN;
}

static bool is_that_lock(struct clr *clr, uint64_t object, const struct lock_wait *wait)
{
    clr_begin_reading(clr);
    return object > UINT32_MAX && clr_types_of_object(clr, object) == wait->notes[NOTE_TYPE] &&
           handle_of_lock(clr, object) == wait->address;
}

/*
 * A collection that moves the Lock leaves its old bytes behind, and updates the waiter's references but not
 * their dead copies. So an owner counts only if all that look like the Lock agree.
 */
static int32_t find_owner_of_lock(struct clr *clr, const struct lock_wait *wait)
{
    struct stack_words stack;
    int32_t owner = OWNER_UNKNOWN;
    if (!read_words(&clr->remote.memory, wait->notes[NOTE_STACK_START], wait->notes[NOTE_STACK_COUNT],
                    &stack))
        return OWNER_UNKNOWN;
    for (size_t i = 0; i < stack.count; i++) {
        if (!is_that_lock(clr, stack.words[i], wait))
            continue;
        int32_t id = read_owner(clr, stack.words[i] + LOCK_STATE, stack.words[i] + LOCK_OWNER);
        if (id == OWNER_UNKNOWN || (owner != OWNER_UNKNOWN && id != owner))
            return OWNER_UNKNOWN;
        owner = id;
    }
    return owner;
}

int32_t clr_find_owner(struct clr *clr, const struct lock_wait *wait)
{
    remote_refresh(&clr->remote);
    int32_t noted = (int32_t)wait->notes[NOTE_THREAD_ID], owner = OWNER_UNKNOWN;
    if (!strcmp(wait->kind, WAIT_KIND_JOIN))
        return noted;
    if (!strcmp(wait->kind, KIND_MONITOR))
        owner = read_owner(clr, wait->address + MONITOR_STATE, wait->address + MONITOR_OWNER);
    else if (!strcmp(wait->kind, KIND_LOCK))
        owner = find_owner_of_lock(clr, wait);
    /* Both can be entered again, so a waiter that is the owner has just got it. */
    return owner == noted ? OWNER_UNKNOWN : owner;
}
