#include "sampler/waits.h"

#include "base/alloc.h"

static uint32_t number_lock(struct collector *collector, int32_t pid, const struct lock_wait *lock)
{
    AUTO_TEXT key = {0};
    text_printf(&key, "%d %llx %s %s", pid, (unsigned long long)lock->address, lock->kind, lock->object);
    uint32_t known = string_table_count(&collector->locks);
    uint32_t number = string_table_add(&collector->locks, key.data);
    if (number >= known)
        vector_push(&collector->batch.events,
                    {.type = EVENT_LOCK,
                     .text = xstrdup(lock->object),
                     .lock = {.address = lock->address, .kind = lock->kind, .pid = pid}});
    return number;
}

void waits_note_walk(struct collector *collector, struct watched_process *process,
                     struct watched_thread *thread, const struct capture *capture)
{
    struct watched_wait wait;
    wait.runtime = capture->call.name && collector->options->mode == MODE_WALL
                       ? runtimes_find_wait(process->runtimes, &wait.lock)
                       : NULL;
    free(thread->wait);
    thread->wait = NULL;
    if (!wait.runtime)
        return;
    wait.image = process->image;
    wait.number = number_lock(collector, space_process(process->space)->pid, &wait.lock);
    thread->wait = xmemdup(&wait, sizeof wait);
}

void waits_describe_sample(const struct target_thread *thread, struct event *sample)
{
    const struct watched_wait *wait = ((const struct watched_thread *)thread->observer)->wait;
    struct process *process = thread->process;
    const struct watched_process *watched = process->observer;
    if (!wait || !watched || watched->image != wait->image)
        return;
    const struct runtime_ops *ops = wait->runtime->ops;
    int32_t owner = ops->find_owner ? ops->find_owner(wait->runtime, &wait->lock) : OWNER_UNKNOWN;
    if (owner > 0 && process->ops->find_thread)
        owner = process->ops->find_thread(process, owner) ?: OWNER_EXITED;
    sample->sample.lock = wait->number;
    sample->sample.owner = owner == OWNER_EXITED ? SAMPLE_OWNER_EXITED : owner;
}
