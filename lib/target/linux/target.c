#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/linux/capture.h"
#include "target/linux/discovery.h"
#include "target/linux/kernel_frames.h"
#include "target/linux/launch.h"
#include "target/linux/perf/engine.h"
#include "target/linux/proc/refusal.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"
#include "target/linux/wakeups.h"

enum { MAX_KEPT_FDS = 4096, SNAPSHOT_ROUNDS = 50, QUICK_RETRIES = 8 };
/* Another sampler lets go long before. */
#define TRACER_PATIENCE (500 * MILLISECOND)
#define CALM_TIME (200 * MILLISECOND)
#define CALM_TICK_INTERVAL (4 * MILLISECOND)

static void catch_up(struct linux_target *target, struct traced_process *traced)
{
    for (size_t i = 0; traced->deferred_ticks && i < traced->threads.count; i++)
        capture_deferred_ticks(target, traced->threads.items[i], traced->deferred_ticks);
    traced->deferred_ticks = 0;
}

static void finish(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    holder_release_all(&target->holder);
    target->ticks_due = 0;
    vector_for_each (traced, &target->processes)
        catch_up(target, *traced);
    while (target->processes.count)
        traced_process_destroy(target, target->processes.items[--target->processes.count]);
}

static void destroy(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    finish(base);
    free(target->first);
    free(target->discovery.cgroup);
    map_deinit(&target->discovery.passed_over);
    vector_deinit(&target->discovery.newborns);
    kernel_symbols_destroy(target->kernel_symbols);
    holder_deinit(&target->holder);
    perf_engine_end(target);
    vector_deinit(&target->processes);
    map_deinit(&target->processes_by_pid);
    stack_buffer_deinit(&target->buffer);
    close_indirect(&target->wake_fd);
    free(target);
}

static struct process *first_process(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    return &target->first->process.process;
}

static void begin_tick(struct linux_target *target)
{
    uint64_t now = clock_now(), period = target->options.period;
    if (!target->tick++) {
        ask_for_prompt_wakeups();
        target->first_tick_time = target->grid_time = target->tick_time = now;
    }
    target->tick_interval = now - target->tick_time;
    target->tick_time = now;
    target->waiting_balance /= 2;
    target->ticks_due = now >= target->grid_time ? (now - target->grid_time) / period + 1 : 0;
    target->grid_time += target->ticks_due * period;
}

static void end_process(struct linux_target *target, size_t index)
{
    struct traced_process *traced = target->processes.items[index];
    if (traced->is_own_child && traced->threads.count)
        target->statistics.survivor = discovery_find_survivor(target, traced->threads.items[0]->stat.name);
    target->processes.items[index] = vector_last(&target->processes);
    target->processes.count--;
    traced_process_destroy(target, traced);
}

/* Either visitor may be NULL. Returns whether there is more to watch. */
static bool sample_processes(struct linux_target *target, bool everything, thread_visitor *at_each_look,
                             thread_visitor *afterwards)
{
    bool has_root = false;
    /* Children that the survey finds are appended, and so are sampled in this same tick. */
    for (size_t i = 0; i < target->processes.count;) {
        struct traced_process *traced = target->processes.items[i];
        if (!everything && traced_process_can_wait(target, traced)) {
            traced->deferred_ticks += afterwards ? target->ticks_due : 0;
            has_root |= traced->is_root;
            i++;
            continue;
        }
        if (!traced_process_survey(target, traced, everything, at_each_look)) {
            end_process(target, i);
            continue;
        }
        catch_up(target, traced);
        for (size_t t = 0; afterwards && t < traced->threads.count && !target->is_interrupted; t++)
            afterwards(target, traced->threads.items[t]);
        traced_process_rest(target, traced);
        has_root |= traced->is_root;
        i++;
    }
    return has_root || discovery_is_open(target);
}

static bool tick(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    begin_tick(target);
    perf_engine_collect(target);
    discovery_scan(target);
    if (target->options.mode == MODE_CPU)
        return sample_processes(target, false, capture_cpu_time, NULL);
    return sample_processes(target, false, NULL, capture_wall_time);
}

/* A thread that could not be read is still listed. */
static void count_unread_threads(struct linux_target *target)
{
    vector_for_each (traced, &target->processes) {
        vector_for_each (thread, &(*traced)->threads) {
            if (!(*thread)->owed_ticks)
                continue;
            (*thread)->last_stack = NO_STACK;
            thread_count(target, *thread, clock_now(), (*thread)->owed_ticks, RUN_STATE_RUNNING);
            (*thread)->owed_ticks = 0;
        }
    }
}

static bool owes_samples(const struct linux_target *target)
{
    vector_for_each (traced, &target->processes)
        vector_for_each (thread, &(*traced)->threads)
            if ((*thread)->owed_ticks)
                return true;
    return false;
}

static void wait_until(struct target *base, uint64_t deadline)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    struct holder *holder = &target->holder;
    /* While the kernel's timer takes every sample, ticks only collect them, and a wake-up costs more than a
     * walk. */
    if (target->perf && target->options.mode == MODE_CPU &&
        target->tick_time > target->eventful_time + CALM_TIME)
        deadline = MAX(deadline, target->tick_time + CALM_TICK_INTERVAL);
    for (uint64_t now; !target->is_interrupted && (now = clock_now()) < deadline;) {
        struct pollfd sources[] = {{.fd = target->wake_fd, .events = POLLIN},
                                   {.fd = holder->late_count ? holder->child_signals : -1, .events = POLLIN},
                                   {.fd = perf_engine_fd(target), .events = POLLIN}};
        /* The watchdog must be set back before it fires. */
        struct timespec limit =
            to_timespec(MIN(deadline - now, holder->late_count ? 10 * MILLISECOND : SECOND));
        struct signalfd_siginfo signal;
        ppoll(sources, ARRAY_SIZE(sources), &limit, NULL);
        while (sources[1].revents && read(holder->child_signals, &signal, sizeof signal) > 0) {
        }
        holder_release_late(holder);
        if (sources[2].revents)
            perf_engine_collect(target);
    }
    eventfd_t count;
    if (atomic_exchange(&target->is_interrupted, false))
        eventfd_read(target->wake_fd, &count);
}

static void sample_every_thread(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    target->options.mode = MODE_WALL;
    target->is_snapshot = true;
    begin_tick(target);
    target->ticks_due = 1;
    sample_processes(target, true, NULL, capture_wall_time);
    /* Threads that were changing state, or waiting for a core. */
    for (int round = 0; round < SNAPSHOT_ROUNDS && owes_samples(target); round++) {
        target->ticks_due = 0;
        wait_until(&target->base, clock_now() + MILLISECOND);
        sample_processes(target, true, NULL, capture_wall_time);
    }
    count_unread_threads(target);
}

static void sample_blocked_threads(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    begin_tick(target);
    sample_processes(target, true, NULL, capture_if_blocked);
}

static void interrupt(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    eventfd_write(target->wake_fd, 1);
    target->is_interrupted = true;
}

static struct target_statistics statistics_of(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    struct target_statistics statistics = target->statistics;
    statistics.engine = target->perf ? "perf" : "ptrace";
    statistics.restarted_calls = target->holder.restarted_calls;
    statistics.partial_transfers = target->holder.partial_transfers;
    statistics.short_batches = target->holder.short_batches;
    return statistics;
}

struct error *target_check_options(const struct target_options *options)
{
    if (options->kernel_frames && options->engine == ENGINE_PTRACE)
        return error_usage(
            "a stopped thread has left the kernel, so --kernel needs the perf engine; leave --engine out");
    return NULL;
}

bool target_has_source_lines(void)
{
    return true;
}

static const struct target_ops ops = {
    .destroy = destroy,
    .process = first_process,
    .tick = tick,
    .wait = wait_until,
    .sample_all = sample_every_thread,
    .sample_blocked = sample_blocked_threads,
    .finish = finish,
    .interrupt = interrupt,
    .statistics = statistics_of,
};

static struct kernel_features find_kernel_features(void)
{
    AUTO_TEXT text = {0};
    struct proc_schedstat own;
    struct kernel_features features = {
        .has_children = procfs_read_thread_file(getpid(), getpid(), "children", &text) || errno != ENOENT};
    features.has_syscall = procfs_read_thread_file(getpid(), getpid(), "syscall", &text) || errno != ENOENT;
    features.has_schedstat = procfs_read(AT_FDCWD, "/proc/self/schedstat", &text) &&
                             procfs_parse_schedstat(text_string(&text), &own) && own.switches;
    return features;
}

static struct error *refusal_of_kernel(void)
{
    AUTO_TEXT text = {0};
    struct proc_stat own;
    if (!procfs_read(AT_FDCWD, "/proc/self/stat", &text))
        return error_create(
            "/proc does not show this process; mount the proc file system of this PID namespace");
    if (!procfs_parse_stat(text_string(&text), &own) || !own.image)
        return error_create("/proc does not show where programs lie, as under gVisor, so threads cannot be "
                            "sampled; run the program on Linux itself, as with runc");
    return NULL;
}

static struct error *target_create(const struct target_options *options, struct linux_target **result)
{
    struct linux_target *target = *result = xcalloc(1, sizeof *target);
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    target->base.ops = &ops;
    target->options = *options;
    /* The rest is for object files and processes. */
    target->spare_fds = (size_t)MIN(open_files.rlim_cur / 3, (rlim_t)MAX_KEPT_FDS);
    target->random = clock_now();
    target->core_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    target->kernel = find_kernel_features();
    target->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!holder_init(&target->holder) || target->wake_fd < 0)
        return error_from_errno(errno, "cannot set up sampling");
    TRY(refusal_of_kernel());
    TRY(options->listener ? perf_engine_start(target) : NULL);
    return options->kernel_frames ? kernel_symbols_load(&target->kernel_symbols) : NULL;
}

static struct error *keep_unless(struct error *error, struct linux_target *target, struct target **result)
{
    if (error)
        destroy(&target->base);
    *result = error ? NULL : &target->base;
    return error;
}

static struct error *refusal_after_brief_tracer(struct linux_process *process)
{
    uint64_t deadline = clock_now() + TRACER_PATIENCE;
    /* The tracer may come and go between the refusal and our own look. */
    for (int untraced = 0;; sleep_for(100 * MICROSECOND)) {
        struct proc_status status;
        struct error *error = refusal_of_process(process);
        if (error && !(procfs_read_status(process->folder, &status) && status.tracer))
            untraced++;
        if (!error || untraced == QUICK_RETRIES || clock_now() > deadline)
            return error;
        error_destroy(error);
    }
}

static struct error *attach(struct linux_target *target, int32_t pid)
{
    struct proc_status status;
    int folder = procfs_open_process(pid);
    /* A thread's id stands for its process. */
    if (procfs_read_status(folder, &status) && status.tgid != pid) {
        close(folder);
        folder = procfs_open_process(pid = status.tgid);
    }
    if (folder < 0)
        return refusal_of_missing_process(pid);
    if (map_find(&target->processes_by_pid, (uint64_t)pid)) {
        close(folder);
        return NULL;
    }
    struct traced_process *traced = traced_process_create(target, pid, folder, false);
    traced->is_root = true;
    TRY(refusal_after_brief_tracer(&traced->process));
    traced_process_rest(target, traced);
    return NULL;
}

static struct error *attach_to_all(struct linux_target *target, int32_t pid)
{
    const struct process_selection *others = &target->options.others;
    if (others->all || others->cgroup) {
        TRY(discovery_start(target));
        linux_process_load_image(&target->first->process);
        return NULL;
    }
    TRY(attach(target, pid));
    for (size_t i = 0; i < others->pid_count; i++)
        TRY(attach(target, others->pids[i]));
    return NULL;
}

struct error *target_attach(const struct target_options *options, int32_t pid, struct target **target)
{
    struct linux_target *own;
    struct error *error = target_create(options, &own);
    return keep_unless(error ? error : attach_to_all(own, pid), own, target);
}

static struct error *start(struct linux_target *target, const struct launch *launch)
{
    int32_t pid;
    TRY(launch_command(launch, &pid));
    struct traced_process *traced = traced_process_create(target, pid, procfs_open_process(pid), true);
    traced->is_own_child = traced->is_root = true;
    traced_process_rest(target, traced);
    linux_process_load_image(&traced->process);
    return NULL;
}

struct error *target_launch(const struct target_options *options, const struct launch *launch,
                            struct target **target)
{
    struct linux_target *own;
    struct error *error = target_create(options, &own);
    return keep_unless(error ? error : start(own, launch), own, target);
}
