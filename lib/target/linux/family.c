#include "target/linux/family.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/linux/perf_engine.h"
#include "target/linux/thread.h"

/* With few threads, looking at each costs no more than asking the process's clock. */
enum { FEW_THREADS = 8, LIVELY_TICKS = 16, SWEEP_SHARE_PERCENT = 12, MAX_FAMILIES = 4096 };
/* A thread can be renamed, or stopped, by another without running itself. */
#define PATROL_TIME (4 * SECOND)

struct family *family_create(struct target *target, int32_t pid, int folder)
{
    struct family *family = xcalloc(1, sizeof *family);
    linux_process_init(&family->process, pid, folder);
    family->task_folder = openat(folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    family->has_clock = target->has_schedstat && clock_getcpuclockid(pid, &family->clock) == 0;
    family->must_list = true;
    vector_push(&target->families, family);
    map_put_pointer(&target->families_by_pid, (uint64_t)pid, family);
    return family;
}

static void end_thread(struct target *target, struct thread *thread)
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
    map_remove(&thread->family->threads_by_id, (uint64_t)thread->base.id);
    thread_destroy(target, thread);
}

void family_destroy(struct target *target, struct family *family)
{
    vector_for_each (thread, &family->threads)
        end_thread(target, *thread);
    if (target->options.listener)
        target->options.listener->process_ended(target->options.listener, &family->process.process);
    holder_forget_process(&target->holder, &family->process);
    map_remove(&target->families_by_pid, (uint64_t)family->process.process.pid);
    vector_deinit(&family->threads);
    map_deinit(&family->threads_by_id);
    close_indirect(&family->task_folder);
    linux_process_deinit(&family->process);
    free(family);
}

static void start_image(struct target *target, struct family *family, uint64_t image)
{
    struct process *process = &family->process.process;
    if (family->image) {
        process->is_in_exec = true;
        target->options.listener->process_ended(target->options.listener, process);
        process->is_in_exec = false;
        process->swaps = (struct swaps){0};
        vector_for_each (thread, &family->threads) {
            perf_thread_forget_image(target, *thread);
            (*thread)->plan = (struct stack_plan){0};
        }
    }
    bool is_visible = linux_process_load_image(&family->process);
    family->image = image;
    if (is_visible && !family->process.abi)
        warnings_add(target->options.warnings,
                     "process %d runs code of an unsupported architecture, and is left out", process->pid);
}

static void adopt_children(struct target *target, struct thread *thread)
{
    id_vector children = {0};
    thread_read_children(target, thread, &children);
    vector_for_each (pid, &children) {
        if (map_find(&target->families_by_pid, (uint64_t)*pid) || *pid == getpid() ||
            target->families.count == MAX_FAMILIES)
            continue;
        int folder = procfs_open_process(*pid);
        struct proc_stat stat;
        struct proc_status status;
        /* A child that we trace is a copy made for --mono pmip. */
        if (procfs_read_stat(folder, &stat) && stat.state != 'Z' && procfs_read_status(folder, &status) &&
            status.tracer != gettid())
            family_create(target, *pid, folder)->process.process.launched = thread->base.process->launched;
        else
            close_indirect(&folder);
    }
    vector_deinit(&children);
}

static void read_details(struct target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    if (!thread_read_stat(target, thread))
        return;
    if (thread->stat.image && thread->stat.image != thread->family->image)
        start_image(target, thread->family, thread->stat.image);
    if (thread->is_first_look || strcmp(thread->base.name, thread->stat.name) != 0) {
        memcpy(thread->base.name, thread->stat.name, sizeof thread->base.name);
        thread->is_wanted = listener->wants(listener, &thread->base);
        listener->thread_renamed(listener, &thread->base);
    }
    if (target->options.follow_children)
        adopt_children(target, thread);
}

static void credit_first_look(struct target *target, struct thread *thread)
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

void family_look_at(struct target *target, struct thread *thread)
{
    struct family *family = thread->family;
    struct proc_schedstat now;
    if (thread->has_ended || !thread_read_schedule(target, thread, &now))
        return;
    uint64_t used = now.runtime > thread->schedule.runtime ? now.runtime - thread->schedule.runtime : 0;
    bool has_run = used || now.switches != thread->schedule.switches || thread->is_first_look;
    thread->schedule = now;
    family->explained_time += used;
    if (!thread->is_lively)
        family->sweep_doubt -= (int64_t)used;
    /* A thread's time is brought up to date only at the kernel's tick, so one that was running may still be.
     */
    if (!has_run && thread->stat.state != 'R' && thread->is_lively)
        return;
    thread->has_run |= has_run;
    if (has_run || thread->stat.state == 'R' || !family->sweep_left)
        read_details(target, thread);
    if (thread->is_first_look)
        credit_first_look(target, thread);
    else if (thread->is_wanted && !perf_thread_is_streaming(thread))
        thread->credit.owed += used;
    if (thread->stat.state == 'R' || (has_run && !thread->is_first_look)) {
        thread->last_run_tick = target->tick;
        thread->is_lively = true;
    }
    thread->is_first_look = false;
}

static void list_threads(struct target *target, struct family *family)
{
    id_vector ids = {0};
    procfs_list_ids(family->task_folder, ".", &ids);
    vector_for_each (id, &ids) {
        if (map_find(&family->threads_by_id, (uint64_t)*id))
            continue;
        struct thread *thread = thread_create(family, *id);
        vector_push(&family->threads, thread);
        map_put_pointer(&family->threads_by_id, (uint64_t)*id, thread);
        family_look_at(target, thread);
    }
    vector_deinit(&ids);
    family->must_list = false;
}

static void drop_ended_threads(struct target *target, struct family *family)
{
    size_t kept = 0;
    vector_for_each (thread, &family->threads) {
        if ((*thread)->has_ended) {
            end_thread(target, *thread);
            family->must_list = true;
        } else {
            family->threads.items[kept++] = *thread;
        }
    }
    family->threads.count = kept;
}

static void look_at_next_idle_thread(struct target *target, struct family *family)
{
    struct thread *thread = family->threads.items[family->sweep_position++ % family->threads.count];
    if (!thread->is_lively)
        family_look_at(target, thread);
}

/*
 * The process's clock is the sum of its threads' time. While the lively ones account for all of it, no idle
 * one has run. Otherwise the idle ones are gone through, for a bounded time each tick, until they do.
 */
static void sweep_idle_threads(struct target *target, struct family *family, uint64_t clock)
{
    if (!family->sweep_left && clock > family->explained_time) {
        family->sweep_left = family->threads.count;
        family->sweep_doubt = (int64_t)(clock - family->explained_time);
    }
    uint64_t deadline = clock_now() + target->options.period * SWEEP_SHARE_PERCENT / 100;
    for (size_t done = 0; family->sweep_left && (done % FEW_THREADS || !done || clock_now() < deadline);
         done++) {
        look_at_next_idle_thread(target, family);
        family->sweep_left = family->sweep_doubt > 0 ? family->sweep_left - 1 : 0;
        /* The rest was used by threads that have ended. */
        if (!family->sweep_left && family->sweep_doubt > 0) {
            family->explained_time += (uint64_t)family->sweep_doubt;
            family->must_list = true;
        }
    }
    size_t patrolled = 1 + family->threads.count * MIN(target->options.period, PATROL_TIME) / PATROL_TIME;
    while (!family->sweep_left && patrolled--)
        look_at_next_idle_thread(target, family);
}

static bool count_has_changed(const struct family *family)
{
    struct stat status;
    return fstat(family->task_folder, &status) != 0 || status.st_nlink != family->threads.count + 2;
}

bool family_survey(struct target *target, struct family *family, bool everything)
{
    everything |= family->threads.count <= FEW_THREADS || !family->has_clock;
    uint64_t clock = everything ? 0 : clock_read(family->clock);
    vector_for_each (entry, &family->threads) {
        struct thread *thread = *entry;
        bool is_lively =
            everything || (thread->is_lively && target->tick <= thread->last_run_tick + LIVELY_TICKS);
        if (thread->is_lively && !is_lively)
            thread_close_files(target, thread);
        thread->is_lively = is_lively;
        if (is_lively)
            family_look_at(target, thread);
    }
    drop_ended_threads(target, family);
    if (family->must_list || count_has_changed(family))
        list_threads(target, family);
    if (!everything && family->threads.count)
        sweep_idle_threads(target, family, clock);
    drop_ended_threads(target, family);

    /* The first thread stays, as a zombie, until the last has ended and the parent has waited. */
    return family->threads.count > 1 ||
           (family->threads.count == 1 &&
            (family->threads.items[0]->stat.state != 'Z' || count_has_changed(family)));
}
