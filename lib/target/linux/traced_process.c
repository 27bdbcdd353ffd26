#include "target/linux/traced_process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/linux/perf/engine.h"
#include "target/linux/thread.h"

/* With few threads, looking at each costs no more than asking the process's clock. */
enum { FEW_THREADS = 8, LIVELY_TICKS = 16, SWEEP_SHARE_PERCENT = 12, MAX_FAMILIES = 4096 };
/* A thread can be renamed, or stopped, by another without running itself. */
#define PATROL_TIME (4 * SECOND)

struct traced_process *traced_process_create(struct linux_target *target, int32_t pid, int folder)
{
    struct traced_process *traced = xcalloc(1, sizeof *traced);
    linux_process_init(&traced->process, pid, folder);
    traced->task_folder = openat(folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    traced->has_clock = target->has_schedstat && clock_getcpuclockid(pid, &traced->clock) == 0;
    traced->must_list = true;
    vector_push(&target->processes, traced);
    map_put_pointer(&target->processes_by_pid, (uint64_t)pid, traced);
    return traced;
}

static void end_thread(struct linux_target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    perf_thread_end(target, thread);
    /* Any moment at which it ran is as good a guess as the next one would have been. */
    uint64_t weight = cpu_credit_settle(&thread->credit, target->options.period);
    if (target->options.mode == MODE_CPU && thread->is_wanted) {
        if (thread->counted_time && weight)
            listener->count(listener, &thread->base,
                            &(struct observation){clock_now(), (uint32_t)weight, .repeats = true});
        else
            target->statistics.lost_samples += weight;
    }
    if (listener)
        listener->thread_ended(listener, &thread->base);
    map_remove(&thread->traced->threads_by_id, (uint64_t)thread->base.id);
    thread_destroy(target, thread);
}

void traced_process_destroy(struct linux_target *target, struct traced_process *traced)
{
    vector_for_each (thread, &traced->threads)
        end_thread(target, *thread);
    if (target->options.listener)
        target->options.listener->process_ended(target->options.listener, &traced->process.process);
    holder_forget_process(&target->holder, &traced->process);
    map_remove(&target->processes_by_pid, (uint64_t)traced->process.process.pid);
    vector_deinit(&traced->threads);
    map_deinit(&traced->threads_by_id);
    close_indirect(&traced->task_folder);
    linux_process_deinit(&traced->process);
    free(traced);
}

static void start_image(struct linux_target *target, struct traced_process *traced, uint64_t image)
{
    struct process *process = &traced->process.process;
    if (traced->image) {
        process->is_in_exec = true;
        target->options.listener->process_ended(target->options.listener, process);
        process->is_in_exec = false;
        process->swaps = (struct swaps){0};
        vector_for_each (thread, &traced->threads) {
            perf_thread_forget_image(target, *thread);
            (*thread)->plan = (struct stack_plan){0};
        }
    }
    bool is_visible = linux_process_load_image(&traced->process);
    traced->image = image;
    if (is_visible && !traced->process.abi)
        warnings_add(target->options.warnings,
                     "process %d runs code of an unsupported architecture, and is left out", process->pid);
}

static void adopt_children(struct linux_target *target, struct thread *thread)
{
    id_vector children = {0};
    thread_read_children(target, thread, &children);
    vector_for_each (pid, &children) {
        if (map_find(&target->processes_by_pid, (uint64_t)*pid) || *pid == getpid() ||
            target->processes.count == MAX_FAMILIES)
            continue;
        int folder = procfs_open_process(*pid);
        struct proc_stat stat;
        struct proc_status status;
        /* A child that we trace is a copy made for --mono pmip. */
        if (procfs_read_stat(folder, &stat) && stat.state != 'Z' && procfs_read_status(folder, &status) &&
            status.tracer != gettid())
            traced_process_create(target, *pid, folder)->process.process.launched =
                thread->base.process->launched;
        else
            close_indirect(&folder);
    }
    vector_deinit(&children);
}

static void read_details(struct linux_target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    if (!thread_read_stat(target, thread))
        return;
    if (thread->stat.image && thread->stat.image != thread->traced->image)
        start_image(target, thread->traced, thread->stat.image);
    if (!thread->base.own_id && thread->base.process->own_pid != thread->base.process->pid)
        thread->base.own_id = linux_process_own_thread_id(&thread->traced->process, thread->base.id);
    if (thread->is_first_look || strcmp(thread->base.name, thread->stat.name) != 0) {
        memcpy(thread->base.name, thread->stat.name, sizeof thread->base.name);
        thread->is_wanted = listener->wants(listener, &thread->base);
        listener->thread_renamed(listener, &thread->base);
    }
    if (target->options.follow_children)
        adopt_children(target, thread);
}

static void credit_first_look(struct linux_target *target, struct thread *thread)
{
    target->eventful_time = target->tick_time;
    cpu_credit_start(&thread->credit, target->options.period, &target->random);
    bool was_born_meanwhile = target->tick > 1 || thread->base.process->launched;
    if (was_born_meanwhile)
        thread->credit.owed += thread->schedule.runtime;
    /* It stands for others as short-lived that no tick met, and for its own last, unseen stretch. */
    if (was_born_meanwhile && thread->stat.state == 'R' && target->tick > 1)
        thread->credit.owed += MIN(target->tick_interval, target->options.period) / 2;
}

void traced_process_look_at(struct linux_target *target, struct thread *thread)
{
    struct traced_process *traced = thread->traced;
    struct proc_schedstat now;
    if (thread->has_ended || !thread_read_schedule(target, thread, &now))
        return;
    uint64_t used = now.runtime > thread->schedule.runtime ? now.runtime - thread->schedule.runtime : 0;
    bool has_run = used || now.switches != thread->schedule.switches || thread->is_first_look;
    thread->schedule = now;
    traced->explained_time += used;
    if (!thread->ran_recently)
        traced->sweep_doubt -= (int64_t)used;
    /* A thread's time is brought up to date only at the kernel's tick, so one that was running may still be.
     */
    if (!has_run && thread->stat.state != 'R' && thread->ran_recently)
        return;
    thread->has_run |= has_run;
    if (has_run || thread->stat.state == 'R' || !traced->sweep_left)
        read_details(target, thread);
    if (thread->is_first_look)
        credit_first_look(target, thread);
    else if (thread->is_wanted && !perf_thread_is_streaming(thread))
        thread->credit.owed += used;
    if (thread->stat.state == 'R' || (has_run && !thread->is_first_look)) {
        thread->last_run_tick = target->tick;
        thread->ran_recently = true;
    }
    thread->is_first_look = false;
}

static void list_threads(struct linux_target *target, struct traced_process *traced)
{
    id_vector ids = {0};
    procfs_list_ids(traced->task_folder, ".", &ids);
    vector_for_each (id, &ids) {
        if (map_find(&traced->threads_by_id, (uint64_t)*id))
            continue;
        struct thread *thread = thread_create(traced, *id);
        vector_push(&traced->threads, thread);
        map_put_pointer(&traced->threads_by_id, (uint64_t)*id, thread);
        traced_process_look_at(target, thread);
    }
    vector_deinit(&ids);
    traced->must_list = false;
}

static void drop_ended_threads(struct linux_target *target, struct traced_process *traced)
{
    size_t kept = 0;
    vector_for_each (thread, &traced->threads) {
        if ((*thread)->has_ended) {
            end_thread(target, *thread);
            traced->must_list = true;
        } else {
            traced->threads.items[kept++] = *thread;
        }
    }
    traced->threads.count = kept;
}

static void look_at_next_idle_thread(struct linux_target *target, struct traced_process *traced)
{
    struct thread *thread = traced->threads.items[traced->sweep_position++ % traced->threads.count];
    if (!thread->ran_recently)
        traced_process_look_at(target, thread);
}

/*
 * The process's clock is the sum of its threads' time. While the lively ones account for all of it, no idle
 * one has run. Otherwise the idle ones are gone through, for a bounded time each tick, until they do.
 */
static void sweep_idle_threads(struct linux_target *target, struct traced_process *traced, uint64_t clock)
{
    if (!traced->sweep_left && clock > traced->explained_time) {
        traced->sweep_left = traced->threads.count;
        traced->sweep_doubt = (int64_t)(clock - traced->explained_time);
    }
    uint64_t deadline = clock_now() + target->options.period * SWEEP_SHARE_PERCENT / 100;
    for (size_t done = 0; traced->sweep_left && (done % FEW_THREADS || !done || clock_now() < deadline);
         done++) {
        look_at_next_idle_thread(target, traced);
        traced->sweep_left = traced->sweep_doubt > 0 ? traced->sweep_left - 1 : 0;
        /* The rest was used by threads that have ended. */
        if (!traced->sweep_left && traced->sweep_doubt > 0) {
            traced->explained_time += (uint64_t)traced->sweep_doubt;
            traced->must_list = true;
        }
    }
    size_t patrolled = 1 + traced->threads.count * MIN(target->options.period, PATROL_TIME) / PATROL_TIME;
    while (!traced->sweep_left && patrolled--)
        look_at_next_idle_thread(target, traced);
}

static bool count_has_changed(const struct traced_process *traced)
{
    struct stat status;
    return fstat(traced->task_folder, &status) != 0 || status.st_nlink != traced->threads.count + 2;
}

bool traced_process_survey(struct linux_target *target, struct traced_process *traced, bool everything)
{
    everything |= traced->threads.count <= FEW_THREADS || !traced->has_clock;
    uint64_t clock = everything ? 0 : clock_read(traced->clock);
    vector_for_each (entry, &traced->threads) {
        struct thread *thread = *entry;
        bool ran_recently =
            everything || (thread->ran_recently && target->tick <= thread->last_run_tick + LIVELY_TICKS);
        if (thread->ran_recently && !ran_recently)
            thread_close_files(target, thread);
        thread->ran_recently = ran_recently;
        if (ran_recently)
            traced_process_look_at(target, thread);
    }
    drop_ended_threads(target, traced);
    if (traced->must_list || count_has_changed(traced))
        list_threads(target, traced);
    if (!everything && traced->threads.count)
        sweep_idle_threads(target, traced, clock);
    drop_ended_threads(target, traced);

    /* The first thread stays, as a zombie, until the last has ended and the parent has waited. */
    return traced->threads.count > 1 ||
           (traced->threads.count == 1 &&
            (traced->threads.items[0]->stat.state != 'Z' || count_has_changed(traced)));
}
