#include "target/linux/events/processes.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum { MAX_LISTINGS = 4 };

struct event_process *event_processes_add(struct event_processes *all, int32_t pid,
                                          struct event_process *parent)
{
    int folder = procfs_open_process(pid);
    if (folder < 0 && !parent)
        return NULL;
    struct event_process *added = xcalloc(1, sizeof *added);
    linux_process_init(&added->process, pid, folder);
    linux_process_load_image(&added->process);
    added->parent = parent;
    added->image = parent ? parent->image : ++all->image_count;
    if (parent) {
        added->sites = parent->sites;
        added->armed_count = parent->armed_count;
        added->is_left_out = parent->is_left_out || !all->options.follow_children;
        added->process.process.launched = parent->process.process.launched;
    }
    map_put_pointer(&all->by_pid, (uint64_t)pid, added);
    all->first = all->first ?: added;
    return added;
}

static void end_program(struct event_processes *all, struct event_process *process)
{
    map_for_each (entry, &process->threads) {
        all->options.listener->thread_ended(all->options.listener, map_pointer(entry));
        free(map_pointer(entry));
    }
    map_deinit(&process->threads);
    all->options.listener->process_ended(all->options.listener, &process->process.process);
    map_for_each (entry, &all->by_pid) {
        struct event_process *child = map_pointer(entry);
        child->parent = child->parent == process ? NULL : child->parent;
    }
}

void event_processes_remove(struct event_processes *all, struct event_process *process)
{
    map_remove(&all->by_pid, (uint64_t)process->process.process.pid);
    end_program(all, process);
    linux_process_deinit(&process->process);
    free(process);
}

void event_processes_deinit(struct event_processes *all)
{
    while (all->by_pid.count)
        event_processes_remove(all, map_pointer(map_next(&all->by_pid, NULL)));
    map_deinit(&all->by_pid);
}

void event_processes_note_exec(struct event_processes *all, struct event_process *process, uint64_t time)
{
    process->process.process.is_in_exec = true;
    end_program(all, process);
    process->process.process.is_in_exec = false;
    linux_process_load_image(&process->process);
    process->parent = NULL;
    process->image = ++all->image_count;
    process->sites = (struct event_sites){0};
    process->armed_count = 0;
    process->start_time = time;
    process->search_time = 0;
}

typedef struct error *thread_action(struct event_processes *all, struct event_process *process,
                                    int32_t thread);

/* Threads that begin meanwhile inherit from those already done, but not from the rest: so it lists again. */
static struct error *for_each_thread(struct event_processes *all, struct event_process *process,
                                     thread_action *act)
{
    CLEANUP(map_deinit) struct map done = {0};
    struct error *error = NULL;
    for (size_t listings = 0, known = SIZE_MAX; listings < MAX_LISTINGS && known != done.count; listings++) {
        id_vector ids = {0};
        known = done.count;
        procfs_list_ids(process->process.folder, "task", &ids);
        for (size_t i = 0; i < ids.count && !error; i++) {
            if ((*map_slot(&done, (uint64_t)ids.items[i]))++)
                continue;
            error = act(all, process, ids.items[i]);
            /* A late thread may be full of what it inherited. */
            if (listings) {
                error_destroy(error);
                error = NULL;
            }
        }
        vector_deinit(&ids);
    }
    return error;
}

static struct error *track_thread(struct event_processes *all, struct event_process *process, int32_t thread)
{
    AUTO_TEXT children = {0};
    TRY(probes_track(all->probes, thread));
    if (all->options.follow_children)
        procfs_read_thread_file(process->process.process.pid, thread, "children", &children);
    char *rest = children.data;
    for (int32_t pid; rest && (pid = (int32_t)strtol(rest, &rest, 10)) > 0;) {
        struct event_process *child = pid == getpid() || map_find(&all->by_pid, (uint64_t)pid)
                                          ? NULL
                                          : event_processes_add(all, pid, NULL);
        struct error *error = child ? event_processes_track(all, child) : NULL;
        if (error)
            warnings_add(all->options.warnings, "process %d is left out: %s", pid, error->message);
        error_destroy(error);
    }
    return NULL;
}

struct error *event_processes_track(struct event_processes *all, struct event_process *process)
{
    return for_each_thread(all, process, track_thread);
}

static struct error *arm_thread(struct event_processes *all, struct event_process *process, int32_t thread)
{
    for (size_t i = process->armed_count; i < process->sites.count; i++)
        TRY(probes_set(all->probes, &(struct probe_origin){.abi = process->process.abi,
                                                           .site = process->sites.items[i],
                                                           .image = process->image,
                                                           .thread = thread}));
    return NULL;
}

struct error *event_processes_arm(struct event_processes *all, struct event_process *process)
{
    if (!process->process.abi || process->is_left_out || process->sites.is_complete)
        return NULL;
    struct error *error =
        all->listener->find_sites(all->listener, &process->process.process, &process->sites);
    if (!error && process->armed_count < process->sites.count) {
        error = for_each_thread(all, process, arm_thread);
        all->has_armed |= !error;
        process->armed_count = process->sites.count;
    }
    process->is_left_out = error;
    return error;
}

void event_processes_rename(struct event_processes *all, struct event_thread *thread, const char *name)
{
    struct target_listener *listener = all->options.listener;
    snprintf(thread->base.name, sizeof thread->base.name, "%s", name);
    thread->is_wanted = listener->wants(listener, &thread->base);
    listener->thread_renamed(listener, &thread->base);
}

struct event_thread *event_processes_thread(struct event_processes *all, struct event_process *process,
                                            int32_t id)
{
    struct event_thread *thread = map_get_pointer(&process->threads, (uint64_t)id);
    if (thread)
        return thread;
    struct process *base = &process->process.process;
    thread = xcalloc(1, sizeof *thread);
    thread->base = (struct target_thread){.process = base,
                                          .id = id,
                                          .own_id = linux_process_own_thread_id(&process->process, id),
                                          .is_main = id == base->pid};
    map_put_pointer(&process->threads, (uint64_t)id, thread);
    AUTO_TEXT name = {0};
    if (!procfs_read_thread_file(base->pid, id, "comm", &name))
        procfs_read(process->process.folder, "comm", &name);
    text_truncate(&name, name.length - (name.length > 0));
    event_processes_rename(all, thread, text_string(&name));
    return thread;
}

void event_processes_end_thread(struct event_processes *all, struct event_process *process, int32_t id)
{
    struct event_thread *thread = map_get_pointer(&process->threads, (uint64_t)id);
    if (!thread)
        return;
    all->options.listener->thread_ended(all->options.listener, &thread->base);
    map_remove(&process->threads, (uint64_t)id);
    free(thread);
}
