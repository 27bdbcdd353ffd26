#include "sampler/waits.h"

#include "base/alloc.h"
#include "base/wait_kind.h"
#include "symbol/demangle.h"

enum { MAX_SEEN_FRAMES = 1024, MAX_CHECKED_CYCLE = 8, MAX_LOCK_ADDRESSES = 1 << 14, MAX_LOCKS = 1 << 15 };
/* Threads that queue for one lock are read one after another, and share a reading that is no older. */
#define SHARED_READING_TIME (100 * MICROSECOND)
/* In a hang nothing changes, so the owner is then read less often. */
#define STEADY_TIME SECOND
#define STEADY_INTERVAL (250 * MILLISECOND)
/* Among many threads it can take some ticks to notice that one has woken. A snapshot looks at them all. */
#define SETTLING_TIME (100 * MILLISECOND)

/* A symbol may be mangled, and have an offset after it. */
static char *demangle_object(const char *object)
{
    static const char guard[] = "guard variable for ";
    if (!starts_with(object, "_Z") && !starts_with(object, "_R"))
        return xstrdup(object);
    size_t length = strcspn(object, "+");
    AUTO_FREE char *symbol = xstrndup(object, length);
    AUTO_TEXT name = {0};
    demangle_append(&name, symbol, false);
    text_append(&name, object + length);
    return xstrdup(text_string(&name) + (starts_with(text_string(&name), guard) ? strlen(guard) : 0));
}

/* A program may make locks without end. Past a limit they lose their addresses, and then their objects. */
static uint32_t number_lock(struct collector *collector, int32_t pid, const struct lock_wait *lock)
{
    uint32_t known = string_table_count(&collector->locks);
    uint64_t address = known < MAX_LOCK_ADDRESSES && wait_kind_is_lock(lock->kind) ? lock->address : 0;
    const char *object = known < MAX_LOCKS ? lock->object : "";
    AUTO_TEXT key = {0};
    text_printf(&key, "%d %llx %s %s", pid, (unsigned long long)address, lock->kind, object);
    uint32_t number = string_table_add(&collector->locks, key.data);
    if (number >= known)
        vector_push(&collector->batch.events, {.type = EVENT_LOCK,
                                               .text = demangle_object(object),
                                               .lock = {.address = address, .kind = lock->kind, .pid = pid}});
    return number;
}

static uint32_t own_id_of(const struct target_thread *thread)
{
    return (uint32_t)(thread->own_id ?: thread->id);
}

static void keep_stack(const struct walk *walk, const struct target_thread *thread)
{
    struct watched_thread *watched = thread->observer;
    struct watched_process *process = thread->process->observer;
    watched->id = thread->id;
    watched->walk_count++;
    watched->stack.frames.count = 0;
    for (size_t i = 0; i < MIN(walk->frames.count, (size_t)MAX_SEEN_FRAMES); i++) {
        const struct unwound_frame *frame = &walk->frames.items[i];
        vector_push(&watched->stack.frames,
                    {.pc = frame->pc, .sp = frame->sp, .is_managed = frame->identity});
    }
    if (watched->listed_id != own_id_of(thread))
        map_remove(&process->stacks, watched->listed_id);
    watched->listed_id = own_id_of(thread);
    map_put_pointer(&process->stacks, watched->listed_id, &watched->stack);
}

void waits_note_walk(struct collector *collector, const struct target_thread *thread,
                     const struct capture *capture)
{
    struct watched_thread *watched = thread->observer;
    struct watched_process *process = thread->process->observer;
    if (collector->options->mode != MODE_WALL)
        return;
    keep_stack(&collector->walk, thread);
    /* A thread that is stopped for its registers has just been walked in the same call. */
    if (!capture->call.name && watched->wait && watched->wait->is_unread &&
        watched->wait->sp == capture->registers.value[thread->process->arch->stack_pointer])
        return;
    free(watched->wait);
    watched->wait = NULL;
    /* A collector may have taken it out of such a wait for a moment. */
    collector->has_seen_owned_wait |= capture->call.name && strcmp(capture->call.name, "rt_sigsuspend") == 0;
    struct watched_wait wait = {.image = process->image, .is_unread = true};
    if (!capture->call.name || !(wait.runtime = runtimes_find_wait(process->runtimes, &wait.lock)))
        return;
    wait.sp = capture->registers.value[thread->process->arch->stack_pointer];
    wait.settling_time = collector->options->snapshot ? 0 : SETTLING_TIME;
    wait.lock.stacks = &process->stacks;
    wait.has_owner = wait.runtime->ops->find_owner && wait_kind_has_owner(wait.lock.kind);
    wait.number = number_lock(collector, thread->process->pid, &wait.lock);
    watched->wait = xmemdup(&wait, sizeof wait);
    collector->has_seen_owned_wait |= wait.has_owner;
}

void waits_forget_thread(const struct target_thread *thread)
{
    struct watched_thread *watched = thread->observer;
    struct watched_process *process = thread->process->observer;
    if (process && map_get_pointer(&process->stacks, watched->listed_id) == &watched->stack)
        map_remove(&process->stacks, watched->listed_id);
    vector_deinit(&watched->stack.frames);
    free(watched->wait);
}

static const struct watched_thread *thread_with_own_id(const struct watched_process *process, int32_t id)
{
    struct seen_stack *stack = id > 0 ? map_get_pointer(&process->stacks, (uint32_t)id) : NULL;
    return stack ? CONTAINER_OF(stack, struct watched_thread, stack) : NULL;
}

static struct owner_reading read_owner(struct process *process, const struct watched_wait *wait, uint64_t now)
{
    struct runtime *runtime = wait->runtime;
    int32_t own_id = runtime->ops->find_owner(runtime, &wait->lock);
    struct owner_reading reading = {.time = now, .own_id = own_id, .id = own_id};
    const struct watched_thread *owner = thread_with_own_id(process->observer, own_id);
    if (owner) {
        reading.id = owner->id;
        reading.walk_count = owner->walk_count;
    } else if (own_id > 0 && process->ops->find_thread &&
               !(reading.id = process->ops->find_thread(process, own_id))) {
        if (wait->lock.is_shared)
            reading.id = process->own_pid == process->pid ? own_id : OWNER_UNKNOWN;
        /* It may have let go and ended since it was read. */
        else if (runtime->ops->find_owner(runtime, &wait->lock) == own_id)
            reading.id = OWNER_EXITED;
    }
    return reading;
}

static bool can_have_changed(const struct watched_process *process, const struct watched_wait *wait,
                             uint64_t now)
{
    const struct owner_reading *last = &wait->reading;
    const struct watched_thread *owner = thread_with_own_id(process, last->own_id);
    return wait->is_unread || now < wait->change_time + STEADY_TIME || now >= last->time + STEADY_INTERVAL ||
           (owner ? owner->walk_count != last->walk_count : last->id > 0 && !wait->lock.is_shared);
}

static const struct watched_wait *wait_of(const struct watched_process *process, int32_t own_id)
{
    const struct watched_thread *thread = thread_with_own_id(process, own_id);
    return thread && thread->wait && thread->wait->has_owner ? thread->wait : NULL;
}

/* Whether this reading would close a cycle with earlier ones, of which one no longer holds. */
static bool closes_stale_cycle(const struct target_thread *thread, const struct watched_wait *wait)
{
    const struct watched_process *process = thread->process->observer;
    const struct watched_wait *first = wait_of(process, wait->reading.own_id), *link = first;
    for (int length = 0; link && link != wait && length < MAX_CHECKED_CYCLE; length++)
        link = wait_of(process, link->reading.own_id);
    if (link != wait)
        return false;
    for (link = first; link != wait; link = wait_of(process, link->reading.own_id))
        if (link->runtime->ops->find_owner(link->runtime, &link->lock) != link->reading.own_id)
            return true;
    return false;
}

static int32_t find_owner(const struct target_thread *thread, struct watched_wait *wait)
{
    struct watched_process *process = thread->process->observer;
    uint64_t now = process_now(thread->process);
    int32_t before = wait->reading.id;
    if (can_have_changed(process, wait, now)) {
        if (wait->is_unread || process->shared_address != wait->lock.address ||
            process->shared_reading.time == wait->reading.time ||
            now > process->shared_reading.time + SHARED_READING_TIME) {
            process->shared_address = wait->lock.address;
            process->shared_reading = read_owner(thread->process, wait, now);
        }
        wait->reading = process->shared_reading;
        if (closes_stale_cycle(thread, wait))
            wait->reading = (struct owner_reading){.time = now};
    }
    if (wait->is_unread || wait->reading.id != before)
        wait->change_time = now;
    /* It may just have been given the lock. Only if it stays asleep does it wait for itself. */
    bool is_settled = before == wait->reading.id && now >= wait->change_time + wait->settling_time;
    return wait->reading.id == thread->id && !is_settled ? OWNER_UNKNOWN : wait->reading.id;
}

void waits_describe_sample(const struct target_thread *thread, struct event *sample)
{
    struct watched_wait *wait = ((const struct watched_thread *)thread->observer)->wait;
    const struct watched_process *process = thread->process->observer;
    if (!wait || !process || process->image != wait->image)
        return;
    int32_t owner = wait->has_owner ? find_owner(thread, wait) : OWNER_UNKNOWN;
    wait->is_unread = false;
    sample->sample.lock = wait->number;
    sample->sample.owner = owner == OWNER_EXITED ? SAMPLE_OWNER_EXITED : owner;
}
