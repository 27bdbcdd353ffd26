#include "target/darwin/task_watch.h"

#include "base/alloc.h"
#include "base/clock.h"

/* In an exec, a process needs a moment to get its next task. */
enum { SETTLE_ATTEMPTS = 50 };

struct error *task_watch_create(int32_t pid, bool launched, struct task_watch **watch)
{
    struct task task;
    TRY(task_init(&task, pid, launched));
    *watch = xcalloc(1, sizeof **watch);
    (*watch)->task = task;
    return NULL;
}

static void close_unlisted(struct task_watch *watch, struct sampling *sampling)
{
    VECTOR(struct thread *) ended = {0};
    map_for_each (entry, &watch->threads) {
        struct thread *thread = map_pointer(entry);
        if (!thread->is_listed)
            vector_push(&ended, thread);
        thread->is_listed = false;
    }
    vector_for_each (thread, &ended) {
        map_remove(&watch->threads, (*thread)->port);
        thread_close(sampling, *thread);
    }
    vector_deinit(&ended);
}

static void end_task(struct task_watch *watch, struct sampling *sampling)
{
    struct target_listener *listener = sampling->options.listener;
    if (watch->task.port == MACH_PORT_NULL)
        return;
    close_unlisted(watch, sampling);
    map_deinit(&watch->threads);
    if (listener)
        listener->process_ended(listener, &watch->task.process);
    task_deinit(&watch->task);
}

void task_watch_destroy(struct task_watch *watch, struct sampling *sampling)
{
    end_task(watch, sampling);
    free(watch);
}

/* Every port in the list comes with a right of its own, also those that we hold already. */
static void note_thread(struct task_watch *watch, struct sampling *sampling, thread_act_t port, bool is_main)
{
    if (!MACH_PORT_VALID(port))
        return;
    struct thread *thread = map_get_pointer(&watch->threads, port);
    if (thread)
        mach_port_deallocate(mach_task_self(), port);
    else if ((thread = thread_open(sampling, &watch->task, port, is_main, watch->is_new)))
        map_put_pointer(&watch->threads, port, thread);
    if (thread)
        thread->is_listed = true;
}

static bool is_still_there(const struct process_facts *old)
{
    struct process_facts now;
    return process_facts_read(old->pid, &now) && now.start_time == old->start_time && !now.has_ended;
}

bool task_watch_update(struct task_watch *watch, struct sampling *sampling)
{
    thread_act_array_t ports;
    mach_msg_type_number_t count;
    kern_return_t result = task_threads(watch->task.port, &ports, &count);
    if (result == KERN_RESOURCE_SHORTAGE)
        return true;
    if (result != KERN_SUCCESS) {
        watch->task.process.is_in_exec = is_still_there(&watch->task.facts);
        return false;
    }
    for (mach_msg_type_number_t i = 0; i < count; i++)
        note_thread(watch, sampling, ports[i], i == 0 && !watch->has_listed);
    vm_deallocate(mach_task_self(), (vm_address_t)ports, count * sizeof *ports);
    close_unlisted(watch, sampling);
    watch->has_listed = watch->is_new = true;
    return true;
}

bool task_watch_follow_exec(struct task_watch *watch, struct sampling *sampling)
{
    end_task(watch, sampling);
    const struct process_facts old = watch->task.facts;
    struct error *error = NULL;
    for (int i = 0; i < SETTLE_ATTEMPTS && is_still_there(&old); i++) {
        struct task task;
        error_destroy(error);
        error = task_init(&task, old.pid, watch->task.process.launched);
        if (!error) {
            *watch = (struct task_watch){.task = task};
            return true;
        }
        sleep_for(MILLISECOND);
    }
    if (error && is_still_there(&old))
        warnings_add(sampling->options.warnings, "after an exec, %s", error->message);
    error_destroy(error);
    return false;
}
