/* `lock`, Monitor and synchronized methods. See mono/metadata/monitor.h. */
#include "base/alloc.h"
#include "base/wait_kind.h"
#include "runtime/common/seen_stack.h"
#include "runtime/mono/locks/waits.h"

/* An object's second word points to its MonoThreadsSync once a thread has had to wait. */
enum { LOCK_WORD_STATUS = 3, LOCK_WORD_INFLATED = 2, OWNER_MASK = 0xffff };
/* MonoThreadsSync has three ints, and then these pointers. Before 6.0 one of the others was a semaphore. */
enum { SYNC_HEADER_SIZE = 12, SYNC_WAIT_LIST = 0, SYNC_ENTRY_CONDITION = 3, SYNC_POINTERS = 4 };
enum { MAX_WAIT_LIST = 4096, MAX_HISTORIES = 4096 };

/*
 * A monitor names its owner by a small id, which goes to a new thread once the old one has ended, even with
 * the monitor still locked. What was seen before helps to tell the two apart.
 */
struct monitor_history {
    uint32_t small_id;
    uint64_t listing; /* Of the threads, at the last reading. */
    uint64_t
        clear_listing; /* At the last reading with another owner. A thread of that time took it itself. */
    bool is_abandoned;
};

static uint64_t monitor_of(struct mono_objects *objects, uint64_t object)
{
    uint64_t lock_word = mono_peek(objects, object + objects->remote.word);
    return lock_word & LOCK_WORD_INFLATED ? lock_word & ~(uint64_t)LOCK_WORD_STATUS : 0;
}

static uint64_t member(struct mono_objects *objects, uint64_t monitor, unsigned index)
{
    uint64_t word = objects->remote.word;
    return mono_peek(objects, monitor + (SYNC_HEADER_SIZE + word - 1) / word * word + index * word);
}

static bool is_entered_by(struct mono_objects *objects, uint64_t monitor, const struct futex_wait *futex)
{
    bool has_semaphore = false;
    for (unsigned i = 0; i < SYNC_POINTERS; i++)
        has_semaphore |= member(objects, monitor, i) == futex->address;
    return futex_is_in_condition(futex, member(objects, monitor, SYNC_ENTRY_CONDITION)) ||
           (has_semaphore && futex->operation == FUTEX_OP_WAIT_BITSET);
}

bool mono_monitor_find_entry(struct mono_locks *locks, const struct mono_waiter *waiter,
                             struct lock_wait *wait)
{
    vector_for_each (object, &waiter->words) {
        uint64_t monitor = monitor_of(&locks->objects, *object);
        if (!monitor || !is_entered_by(&locks->objects, monitor, &waiter->futex))
            continue;
        *wait = (struct lock_wait){
            .kind = "monitor", .address = monitor, .notes = {MONO_OWNER_OF_MONITOR, *object}};
        mono_describe_object(&locks->objects, *object, wait->object);
        if (*wait->object)
            return true;
    }
    return false;
}

static bool list_has(struct mono_objects *objects, uint64_t node, uint64_t value)
{
    for (unsigned i = 0; node && i < MAX_WAIT_LIST; i++) {
        if (mono_peek(objects, node) == value)
            return true;
        uint64_t next = mono_peek(objects, node + objects->remote.word);
        node = next == node ? 0 : next;
    }
    return false;
}

bool mono_monitor_find_pulse(struct mono_locks *locks, const struct mono_waiter *waiter, uint64_t event,
                             struct lock_wait *wait)
{
    vector_for_each (object, &waiter->words) {
        uint64_t monitor = monitor_of(&locks->objects, *object);
        if (!monitor || !list_has(&locks->objects, member(&locks->objects, monitor, SYNC_WAIT_LIST), event))
            continue;
        *wait = (struct lock_wait){.kind = WAIT_KIND_CONDITION, .address = monitor};
        mono_describe_object(&locks->objects, *object, wait->object);
        return true;
    }
    return false;
}

void mono_monitors_forget(struct mono_locks *locks)
{
    map_for_each (entry, &locks->monitors)
        free(map_pointer(entry));
    map_deinit(&locks->monitors);
}

static struct monitor_history *note_reading(struct mono_locks *locks, uint64_t monitor, uint32_t small_id)
{
    if (locks->monitors.count >= MAX_HISTORIES)
        mono_monitors_forget(locks);
    struct monitor_history *history = map_get_pointer(&locks->monitors, monitor);
    if (!history)
        map_put_pointer(&locks->monitors, monitor, history = xcalloc(1, sizeof *history));
    if (history->small_id != small_id)
        *history = (struct monitor_history){.small_id = small_id, .clear_listing = history->listing};
    history->listing = locks->threads.listings;
    return history;
}

/* `lock` and a synchronized method keep the object in their frame, to unlock it at their end. */
static bool has_object_in_frame(struct process *process, const struct seen_stack *stack, uint64_t object)
{
    word_vector words = {0};
    bool found = false;
    for (size_t i = 0; stack && i + 1 < stack->frames.count && !found; i++) {
        const struct seen_frame *frame = &stack->frames.items[i];
        words.count = 0;
        if (frame->is_managed)
            read_stack_words(&process->memory, process->arch->word_size, frame[0].sp, frame[1].sp, &words);
        vector_for_each (word, &words)
            found |= *word == object;
    }
    vector_deinit(&words);
    return found;
}

static uint32_t read_small_id(struct mono_objects *objects, const struct lock_wait *wait)
{
    remote_refresh(&objects->remote);
    return mono_peek_u32(objects, wait->address) & OWNER_MASK;
}

int32_t mono_monitor_owner(struct mono_locks *locks, const struct lock_wait *wait)
{
    uint32_t small_id = read_small_id(&locks->objects, wait);
    struct monitor_history *history = note_reading(locks, wait->address, small_id);
    if (!small_id || history->is_abandoned)
        return small_id ? OWNER_EXITED : OWNER_UNKNOWN;
    bool is_absent;
    const struct mono_thread *thread = mono_threads_find(&locks->threads, KEY_SMALL_ID, small_id, &is_absent);
    if (!thread) {
        history->is_abandoned = is_absent && read_small_id(&locks->objects, wait) == small_id;
        return history->is_abandoned ? OWNER_EXITED : OWNER_UNKNOWN;
    }
    bool is_sure = !thread->may_share_small_id || thread->first_listing <= history->clear_listing ||
                   has_object_in_frame(locks->objects.binary->process,
                                       map_get_pointer(wait->stacks, thread->keys[KEY_ID]),
                                       wait->notes[MONO_NOTE_SUBJECT]);
    return is_sure ? (int32_t)thread->keys[KEY_ID] : OWNER_UNKNOWN;
}
