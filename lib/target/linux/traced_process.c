#include "target/linux/traced_process.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "target/linux/accounting.h"
#include "target/linux/capture.h"
#include "target/linux/discovery.h"
#include "target/linux/perf/engine.h"
#include "target/linux/ptrace/guard.h"
#include "target/linux/thread.h"

enum {
    FEW_THREADS = 8, /* Looking at each then costs no more than asking the process's clock. */
    LIVELY_TICKS = 16,
    IDLE_CLOCK_TICKS = 8,
    SWEEP_SHARE_PERCENT = 12,
    WHOLE_SWEEP_SHARE_PERCENT = 25,
    PROCESS_FDS = 2,
};
/* A thread can be renamed, or stopped, by another without running itself. */
#define PATROL_TIME (4 * SECOND)
/* More than it takes to wake and find nothing to do. */
#define LEAST_WORK (500 * MICROSECOND)
/* In wall mode, one that ran within the first of these is checked this often for having been woken. */
#define WAKEFUL_TIME SECOND
#define WAKE_CHECK_INTERVAL (20 * MILLISECOND)

struct traced_process *traced_process_create(struct linux_target *target, int32_t pid, int folder,
                                             bool launched)
{
    struct traced_process *traced = xcalloc(1, sizeof *traced);
    struct process *process = &traced->process.process;
    linux_process_init(&traced->process, pid, folder);
    process->launched = launched;
    traced->has_clock = clock_getcpuclockid(pid, &traced->clock) == 0;
    traced->must_list = true;
    uint64_t age = clock_read(CLOCK_BOOTTIME) - (uint64_t)procfs_ticks_to_time(traced->process.start_ticks);
    traced->was_born_meanwhile =
        launched || (target->tick > 1 && age < clock_now() - target->first_tick_time + CPU_CLOCK_STEP);
    target->first = target->first ?: traced;
    vector_push(&target->processes, traced);
    map_put_pointer(&target->processes_by_pid, (uint64_t)pid, traced);
    return traced;
}

static void end_thread(struct linux_target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    perf_thread_end(target, thread);
    account_close_thread(target, thread);
    capture_last_ticks(target, thread);
    listener->thread_ended(listener, &thread->base);
    map_remove(&thread->traced->threads_by_id, (uint64_t)thread->base.id);
    thread_destroy(target, thread);
}

void traced_process_destroy(struct linux_target *target, struct traced_process *traced)
{
    vector_for_each (thread, &traced->threads)
        perf_thread_end(target, *thread);
    if (target->options.mode == MODE_CPU && traced->survey_tick)
        account_close_process(target, traced);
    vector_for_each (thread, &traced->threads)
        end_thread(target, *thread);
    if (target->options.listener)
        target->options.listener->process_ended(target->options.listener, &traced->process.process);
    holder_forget_process(&target->holder, &traced->process);
    map_remove(&target->processes_by_pid, (uint64_t)traced->process.process.pid);
    vector_deinit(&traced->threads);
    map_deinit(&traced->threads_by_id);
    linux_process_deinit(&traced->process);
    target->spare_fds += traced->keeps_files ? PROCESS_FDS : 0;
    if (traced != target->first)
        free(traced);
}

static bool is_lively(const struct linux_target *target, const struct traced_process *traced)
{
    return target->processes.count <= FEW_PROCESSES ||
           (traced->last_run_tick && target->tick <= traced->last_run_tick + LIVELY_TICKS);
}

void traced_process_rest(struct linux_target *target, struct traced_process *traced)
{
    bool may_keep =
        is_lively(target, traced) && (traced->keeps_files || target->spare_fds > RESERVED_FDS + PROCESS_FDS);
    if (may_keep && !traced->keeps_files) {
        target->spare_fds -= PROCESS_FDS;
        linux_process_unpark(&traced->process);
    } else if (!may_keep && traced->keeps_files) {
        target->spare_fds += PROCESS_FDS;
        vector_for_each (thread, &traced->threads)
            thread_close_files(target, *thread);
    }
    traced->keeps_files = may_keep;
    if (!may_keep)
        linux_process_park(&traced->process);
}

static void start_image(struct linux_target *target, struct traced_process *traced, uint64_t image)
{
    struct process *process = &traced->process.process;
    linux_process_unpark(&traced->process);
    if (traced->image) {
        vector_for_each (thread, &traced->threads) {
            perf_thread_forget_image(target, *thread);
            thread_forget_stack(*thread);
        }
        process->is_in_exec = true;
        target->options.listener->process_ended(target->options.listener, process);
        process->is_in_exec = false;
        process->swaps = (struct swaps){0};
    }
    bool is_visible = linux_process_load_image(&traced->process);
    /* It may have been between two programs, and is then tried again. */
    traced->image = is_visible ? image : 0;
    if (is_visible && !traced->process.abi && !traced->was_warned_of) {
        traced->was_warned_of = true;
        warnings_add(target->options.warnings,
                     "process %d runs code of an unsupported architecture, and is left out", process->pid);
    }
}

static void read_details(struct linux_target *target, struct thread *thread)
{
    struct target_listener *listener = target->options.listener;
    struct proc_stat before = thread->stat;
    if (!thread_read_stat(target, thread))
        return;
    thread->stat_time = target->tick_time;
    thread->new_faults = thread->stat.faults - MIN(thread->stat.faults, before.faults);
    thread->traced->parent = thread->stat.parent;
    if (thread->stat.user_ticks != before.user_ticks && before.state)
        guard_note_own_code(thread);
    if (thread->stat.image && thread->stat.image != thread->traced->image)
        start_image(target, thread->traced, thread->stat.image);
    if (!thread->base.own_id && thread->base.process->own_pid != thread->base.process->pid)
        thread->base.own_id = linux_process_own_thread_id(&thread->traced->process, thread->base.id);
    if (!before.state || strcmp(thread->base.name, thread->stat.name) != 0) {
        memcpy(thread->base.name, thread->stat.name, sizeof thread->base.name);
        thread->is_wanted = listener->wants(listener, &thread->base);
        listener->thread_renamed(listener, &thread->base);
    }
}

/* A thread that waits for a core shows no other sign of it. */
static bool may_have_been_woken(const struct linux_target *target, const struct thread *thread)
{
    return target->options.mode == MODE_WALL && thread->last_run_tick &&
           (target->tick - thread->last_run_tick) * target->options.period < WAKEFUL_TIME &&
           target->tick_time > thread->stat_time + WAKE_CHECK_INTERVAL;
}

void traced_process_look_at(struct linux_target *target, struct thread *thread)
{
    struct traced_process *traced = thread->traced;
    struct proc_schedstat now;
    if (thread->has_ended || !thread_read_schedule(target, thread, &now))
        return;
    uint64_t used = now.runtime > thread->schedule.runtime ? now.runtime - thread->schedule.runtime : 0;
    bool has_run = used || now.switches != thread->schedule.switches || thread->is_first_look;
    bool has_only_computed =
        now.switches == thread->schedule.switches || now.switches == thread->core.steady_arrivals;
    thread->schedule = now;
    thread->look_interval = thread->look_time ? target->tick_time - thread->look_time : target->tick_interval;
    thread->look_time = target->tick_time;
    traced->explained_time += used;
    if (!thread->ran_recently)
        traced->sweep_doubt -= (int64_t)used;
    /* The time is brought up to date only at the kernel's tick, so one that was running may still be. */
    bool is_active = has_run || thread->stat.state == 'R';
    if (!is_active && thread->ran_recently && !may_have_been_woken(target, thread))
        return;
    thread->has_run |= has_run;
    if (is_active || !traced->sweep_left)
        read_details(target, thread);
    /* fork leaves the parent with page faults, and vfork puts it to sleep. */
    thread->may_have_children |= !has_only_computed || thread->new_faults || thread->is_first_look ||
                                 (is_active && thread->stat.state != 'R') ||
                                 (is_active && target->tick % IDLE_CLOCK_TICKS == 0);
    if (target->options.mode == MODE_CPU)
        account_for_thread(target, thread, thread->is_first_look && !thread->was_born_meanwhile ? 0 : used);
    if (thread->is_first_look)
        target->eventful_time = target->tick_time;
    if (thread->stat.state == 'R')
        traced->last_run_tick = target->tick;
    if (thread->stat.state == 'R' || (has_run && !thread->is_first_look)) {
        thread->last_run_tick = target->tick;
        thread->ran_recently = true;
    }
    thread->is_first_look = false;
}

struct survey {
    struct linux_target *target;
    struct traced_process *traced;
    thread_visitor *visit;
};

static void look_and_visit(const struct survey *survey, struct thread *thread)
{
    traced_process_look_at(survey->target, thread);
    if (survey->visit)
        survey->visit(survey->target, thread);
    /* Not before the visit: the longer that comes after the look, the more of a burst's start goes unseen. */
    if (thread->may_have_children)
        discovery_adopt_children(survey->target, thread);
    thread->may_have_children = false;
}

static void list_threads(const struct survey *survey)
{
    struct traced_process *traced = survey->traced;
    id_vector ids = {0};
    AUTO_CLOSE int folder = linux_process_open_path(&traced->process, "task", O_PATH);
    procfs_list_ids(folder, ".", &ids);
    traced->must_list = false;
    traced->had_threads |= ids.count > 1;
    vector_for_each (id, &ids) {
        if (map_find(&traced->threads_by_id, (uint64_t)*id))
            continue;
        struct thread *thread = thread_create(traced, *id, traced->was_born_meanwhile || traced->survey_tick);
        vector_push(&traced->threads, thread);
        map_put_pointer(&traced->threads_by_id, (uint64_t)*id, thread);
        look_and_visit(survey, thread);
    }
    vector_deinit(&ids);
}

/* The last one stays until the process is destroyed, for what is left to count. Returns whether any lives. */
static bool drop_ended_threads(struct linux_target *target, struct traced_process *traced)
{
    bool has_live_thread = false;
    vector_for_each (thread, &traced->threads)
        has_live_thread |= !(*thread)->has_ended;
    size_t kept = 0;
    vector_for_each (thread, &traced->threads) {
        if ((*thread)->has_ended && (has_live_thread || kept)) {
            end_thread(target, *thread);
            traced->must_list = true;
        } else {
            traced->threads.items[kept++] = *thread;
        }
    }
    traced->threads.count = kept;
    return has_live_thread;
}

static void look_at_next_idle_thread(const struct survey *survey)
{
    struct traced_process *traced = survey->traced;
    struct thread *thread = traced->threads.items[traced->sweep_position++ % traced->threads.count];
    if (!thread->ran_recently)
        look_and_visit(survey, thread);
}

/*
 * The process's clock is the sum of its threads' time. While the lively ones account for all of it, no idle
 * one has run. Otherwise the idle ones are gone through, for a bounded time each tick. In cpu mode that does
 * not end once the time is explained, since the thread that runs now has shown none yet.
 */
static void sweep_idle_threads(const struct survey *survey)
{
    const struct target_options *options = &survey->target->options;
    struct traced_process *traced = survey->traced;
    if (!traced->sweep_left && traced->clock_time > traced->explained_time) {
        traced->sweep_left = traced->threads.count;
        traced->sweep_doubt = (int64_t)(traced->clock_time - traced->explained_time);
        traced->sweep_is_whole =
            options->mode == MODE_CPU && (uint64_t)traced->sweep_doubt > options->period / 16;
    }
    uint64_t deadline =
        clock_now() +
        options->period * (traced->sweep_is_whole ? WHOLE_SWEEP_SHARE_PERCENT : SWEEP_SHARE_PERCENT) / 100;
    for (size_t done = 0; traced->sweep_left && (done % FEW_THREADS || !done || clock_now() < deadline);
         done++) {
        look_at_next_idle_thread(survey);
        traced->sweep_left = traced->sweep_doubt > 0 || traced->sweep_is_whole ? traced->sweep_left - 1 : 0;
        /* The rest was used by threads that have ended. */
        if (!traced->sweep_left && traced->sweep_doubt > 0) {
            traced->explained_time += (uint64_t)traced->sweep_doubt;
            traced->must_list = true;
        }
    }
    size_t patrolled = 1 + traced->threads.count * MIN(options->period, PATROL_TIME) / PATROL_TIME;
    while (!traced->sweep_left && patrolled--)
        look_at_next_idle_thread(survey);
}

static bool count_has_changed(const struct traced_process *traced)
{
    char path[32] = "task";
    struct stat status;
    if (traced->process.is_parked)
        snprintf(path, sizeof path, "/proc/%d/task", traced->process.process.pid);
    return fstatat(traced->process.folder, path, &status, 0) != 0 ||
           status.st_nlink != traced->threads.count + 2;
}

/* False where the process is gone. */
static bool read_clock(struct traced_process *traced)
{
    uint64_t time = clock_read(traced->clock);
    bool is_same_process = time >= traced->clock_time;
    traced->clock_time = MAX(time, traced->clock_time);
    return is_same_process;
}

static bool is_idle(const struct linux_target *target, const struct traced_process *traced)
{
    return !is_lively(target, traced) && traced->has_clock && traced->survey_tick && !traced->sweep_left &&
           !traced->has_left;
}

bool traced_process_can_wait(const struct linux_target *target, const struct traced_process *traced)
{
    return (target->tick + (uint64_t)traced->process.process.pid) % IDLE_CLOCK_TICKS &&
           is_idle(target, traced);
}

/* An idle process is left alone until its clock shows cause. */
static bool is_asleep(struct linux_target *target, struct traced_process *traced)
{
    if (!is_idle(target, traced) || !read_clock(traced))
        return false;
    uint64_t used = traced->clock_time - traced->surveyed_time, period = target->options.period;
    bool has_worked = used > MAX(period / 4, LEAST_WORK);
    if (has_worked)
        traced->last_run_tick = target->tick;
    return !used || !(has_worked || target->options.mode == MODE_WALL ||
                      traced->survey_tick <= target->discovery.overrun_tick ||
                      (target->tick - traced->survey_tick) * period > PATROL_TIME);
}

bool traced_process_survey(struct linux_target *target, struct traced_process *traced, bool everything,
                           thread_visitor *visit)
{
    if (traced->has_left)
        return false;
    if (!everything && is_asleep(target, traced))
        return true;
    const struct survey survey = {.target = target, .traced = traced, .visit = visit};
    bool is_cpu_mode = target->options.mode == MODE_CPU;
    everything |= traced->threads.count <= FEW_THREADS || !traced->has_clock || !target->kernel.has_schedstat;
    if (traced->has_clock && (is_cpu_mode || !everything || target->processes.count > FEW_PROCESSES))
        everything |= !read_clock(traced);
    if (traced->survey_tick && traced->clock_time - traced->surveyed_time > LEAST_WORK)
        traced->last_run_tick = target->tick;
    traced->surveyed_time = traced->clock_time;

    vector_for_each (entry, &traced->threads) {
        struct thread *thread = *entry;
        bool ran_recently =
            everything || (thread->ran_recently && target->tick <= thread->last_run_tick + LIVELY_TICKS);
        if (thread->ran_recently && !ran_recently)
            thread_close_busy_files(target, thread);
        thread->ran_recently = ran_recently;
        if (ran_recently)
            look_and_visit(&survey, thread);
    }
    if (!drop_ended_threads(target, traced) && traced->threads.count)
        return false;
    if (traced->must_list || count_has_changed(traced))
        list_threads(&survey);
    if (!everything && traced->threads.count)
        sweep_idle_threads(&survey);
    traced->survey_tick = target->tick;
    if (!traced->has_clock)
        traced->clock_time = traced->explained_time;
    if (is_cpu_mode)
        account_for_process(target, traced);

    /* The first thread stays, as a zombie, until the last has ended and the parent has waited. */
    bool is_alive = drop_ended_threads(target, traced) &&
                    (traced->threads.count > 1 || traced->threads.items[0]->stat.state != 'Z' ||
                     count_has_changed(traced));
    if (!is_alive && traced->has_clock)
        read_clock(traced);
    return is_alive;
}
