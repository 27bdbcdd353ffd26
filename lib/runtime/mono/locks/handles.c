/* Waits for one WaitHandle. See mono/metadata/w32handle.h and w32mutex-unix.c. */
#include "base/wait_kind.h"
#include "runtime/mono/locks/waits.h"

/* MonoW32Handle has four ints, a mutex, a condition, and a pointer to what is particular to its type. */
enum { HANDLE_TYPE = 0, HANDLE_REFERENCES = 4, HANDLE_IS_SIGNALLED = 8, HANDLE_MUTEX = 16 };
enum {
    TYPE_SEMAPHORE = 1,
    TYPE_MUTEX,
    TYPE_EVENT,
    TYPE_PROCESS,
    TYPE_NAMED_MUTEX,
    TYPE_NAMED_SEMAPHORE,
    TYPE_NAMED_EVENT
};
/* In words: where an object's fields begin, and how far into a WaitHandle its SafeWaitHandle may lie. */
enum { FIRST_FIELD = 2, LAST_HANDLE_FIELD = 6, MAX_FRAMES_TO_LOCK = 24 };

#define SLIM_LOCK "ReaderWriterLockSlim"

static bool event_has_handle(struct mono_objects *objects, uint64_t event, uint64_t handle)
{
    uint64_t word = objects->remote.word;
    for (unsigned i = FIRST_FIELD; event && i <= LAST_HANDLE_FIELD; i++)
        if (mono_peek(objects, mono_peek(objects, event + i * word) + FIRST_FIELD * word) == handle)
            return true;
    return false;
}

static bool is_slim_lock(struct mono_locks *locks, uint64_t object)
{
    static const char *const events[] = {"writeEvent", "readEvent", "upgradeEvent", "waitUpgradeEvent"};
    struct mono_objects *objects = &locks->objects;
    struct slim_lock_layout *layout = &locks->slim_lock;
    uint64_t class = mono_class_of(objects, object);
    if (class != layout->class && mono_class_is_named(objects, class, SLIM_LOCK)) {
        *layout =
            (struct slim_lock_layout){.class = class,
                                      .writer = mono_field_offset(objects, class, "writeLockOwnerId"),
                                      .upgrader = mono_field_offset(objects, class, "upgradeLockOwnerId")};
        for (size_t i = 0; i < ARRAY_SIZE(events); i++)
            layout->events[i] = mono_field_offset(objects, class, events[i]);
    }
    return class && class == layout->class && layout->writer && layout->upgrader;
}

/* The end of the lock's own frames; or 0. Precompiled ones may have no name here but that of their file. */
static uint64_t end_of_slim_lock_frames(const struct walk *walk)
{
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < MIN(walk->frames.count, (size_t)MAX_FRAMES_TO_LOCK); i++) {
        const struct unwound_frame *frame = &walk->frames.items[i];
        if (frame->name ? strstr(frame->name, SLIM_LOCK) != NULL
                        : frame->identity && frame->module && strstr(frame->module->path, "System.Core"))
            end = frame[1].sp;
    }
    return end;
}

static bool find_slim_lock(struct mono_locks *locks, struct mono_waiter *waiter, uint64_t end,
                           uint64_t handle, struct lock_wait *wait)
{
    struct mono_objects *objects = &locks->objects;
    mono_waiter_read_words(locks, waiter, waiter->thread->walk->frames.items->sp, end);
    vector_for_each (object, &waiter->words) {
        for (size_t i = 0; i < ARRAY_SIZE(locks->slim_lock.events) && is_slim_lock(locks, *object); i++) {
            if (!event_has_handle(objects, mono_peek(objects, *object + locks->slim_lock.events[i]), handle))
                continue;
            *wait = (struct lock_wait){
                .kind = "rwlock", .address = *object, .notes = {MONO_OWNER_OF_SLIM_LOCK, i}};
            mono_describe_object(objects, *object, wait->object);
            return true;
        }
    }
    return false;
}

/* The holder of the upgradeable lock keeps out writers and other upgraders. Readers are not recorded. */
int32_t mono_slim_lock_owner(struct mono_locks *locks, const struct lock_wait *wait)
{
    enum { TO_WRITE = 0, TO_UPGRADEABLE = 2 };
    if (!is_slim_lock(locks, wait->address))
        return OWNER_UNKNOWN;
    uint64_t field = wait->address + locks->slim_lock.writer, event = wait->notes[MONO_NOTE_SUBJECT];
    if ((int32_t)mono_peek_u32(&locks->objects, field) <= 0 && (event == TO_WRITE || event == TO_UPGRADEABLE))
        field = wait->address + locks->slim_lock.upgrader;
    int32_t managed_id = (int32_t)mono_peek_u32(&locks->objects, field);
    int32_t owner = mono_owner_with_key(locks, KEY_MANAGED_ID, (uint32_t)MAX(managed_id, 0));
    if (owner != OWNER_EXITED)
        return owner;
    remote_refresh(&locks->objects.remote);
    return (int32_t)mono_peek_u32(&locks->objects, field) == managed_id ? OWNER_EXITED : OWNER_UNKNOWN;
}

static void describe_event(struct mono_locks *locks, struct mono_waiter *waiter, uint64_t handle,
                           struct lock_wait *wait)
{
    uint64_t end = end_of_slim_lock_frames(waiter->thread->walk);
    if (!(end ? find_slim_lock(locks, waiter, end, handle, wait)
              : mono_monitor_find_pulse(locks, waiter, handle, wait)))
        *wait = (struct lock_wait){.kind = WAIT_KIND_EVENT, .address = handle};
}

bool mono_handle_find_wait(struct mono_locks *locks, struct mono_waiter *waiter, struct lock_wait *wait)
{
    struct mono_objects *objects = &locks->objects;
    uint64_t condition = HANDLE_MUTEX + libc_mutex_size(objects->binary->process->arch);
    for (size_t i = 0; i < waiter->words.count; i++) {
        uint64_t handle = waiter->words.items[i];
        if (!futex_is_in_condition(&waiter->futex, handle + condition))
            continue;
        uint32_t type = mono_peek_u32(objects, handle + HANDLE_TYPE);
        uint64_t particular = mono_peek(objects, handle + condition + PTHREAD_COND_SIZE);
        if (!mono_peek_u32(objects, handle + HANDLE_REFERENCES) ||
            mono_peek_u32(objects, handle + HANDLE_IS_SIGNALLED) > 1 ||
            !mono_could_be_pointer(objects, particular))
            continue;
        if (type == TYPE_MUTEX || type == TYPE_NAMED_MUTEX) {
            *wait = (struct lock_wait){.kind = "mutex",
                                       .address = handle,
                                       .object = "System.Threading.Mutex",
                                       .notes = {MONO_OWNER_OF_PTHREAD, particular}};
        } else if (type == TYPE_SEMAPHORE || type == TYPE_NAMED_SEMAPHORE) {
            *wait = (struct lock_wait){.kind = WAIT_KIND_SEMAPHORE, .address = handle};
        } else if (type == TYPE_EVENT || type == TYPE_NAMED_EVENT) {
            describe_event(locks, waiter, handle, wait);
        } else {
            continue;
        }
        return true;
    }
    return false;
}
