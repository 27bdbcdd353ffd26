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
#include "target/linux/launch.h"
#include "target/linux/perf/engine.h"
#include "target/linux/proc/refusal.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"

enum { MAX_KEPT_FDS = 4096, SNAPSHOT_ROUNDS = 50 };
#define CALM_TIME (200 * MILLISECOND)
#define CALM_TICK_INTERVAL (4 * MILLISECOND)
#define SHORTEST_SLICE (100 * MICROSECOND)

static void destroy(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    holder_deinit(&target->holder);
    while (target->processes.count)
        traced_process_destroy(target, target->processes.items[--target->processes.count]);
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
    return &target->processes.items[0]->process.process;
}

/*
 * A sampler that wakes late, when the target gives up the core, sees too little of it running. From
 * Linux 6.12 a short slice lets any thread preempt, with no privilege.
 */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice = SHORTEST_SLICE};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1UL);
}

static void begin_tick(struct linux_target *target)
{
    uint64_t now = clock_now(), period = target->options.period;
    if (!target->tick++) {
        ask_for_prompt_wakeups();
        target->grid_time = target->tick_time = now;
    }
    target->tick_interval = now - target->tick_time;
    target->tick_time = now;
    target->ticks_due = now >= target->grid_time ? (now - target->grid_time) / period + 1 : 0;
    target->grid_time += target->ticks_due * period;
}

static bool sample_processes(struct linux_target *target, bool everything)
{
    bool is_alive = true;
    /* Children that the survey finds are appended, and so are sampled in this same tick. */
    for (size_t i = 0; i < target->processes.count; i++) {
        struct traced_process *traced = target->processes.items[i];
        if (traced_process_survey(target, traced, everything)) {
            for (size_t t = 0; t < traced->threads.count && !target->is_interrupted; t++) {
                holder_release_late(&target->holder);
                capture_if_due(target, traced->threads.items[t]);
            }
        } else if (i == 0) {
            is_alive = false;
        } else {
            target->processes.items[i--] = vector_last(&target->processes);
            target->processes.count--;
            traced_process_destroy(target, traced);
        }
    }
    return is_alive;
}

static bool tick(struct target *base)
{
    struct linux_target *target = CONTAINER_OF(base, struct linux_target, base);
    begin_tick(target);
    perf_engine_collect(target);
    return sample_processes(target, false);
}

/* A thread that could not be read is still listed. */
static void count_unread_threads(struct linux_target *target)
{
    vector_for_each (traced, &target->processes) {
        vector_for_each (thread, &(*traced)->threads) {
            (*thread)->last_stack = NO_STACK;
            thread_count(target, *thread, clock_now(), thread_take_weight(target, *thread),
                         RUN_STATE_RUNNING);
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
        struct pollfd sources[] = {{target->wake_fd, POLLIN},
                                   {holder->late_count ? holder->child_signals : -1, POLLIN},
                                   {perf_engine_fd(target), POLLIN}};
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
    enum sample_mode mode = target->options.mode;
    target->options.mode = MODE_WALL;
    begin_tick(target);
    target->ticks_due = 1;
    sample_processes(target, true);
    /* Threads that were changing state, or waiting for a core. */
    for (int round = 0; round < SNAPSHOT_ROUNDS && owes_samples(target); round++) {
        target->ticks_due = 0;
        wait_until(&target->base, clock_now() + MILLISECOND);
        sample_processes(target, true);
    }
    count_unread_threads(target);
    target->options.mode = mode;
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
    return statistics;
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
    .interrupt = interrupt,
    .statistics = statistics_of,
};

static bool kernel_has_schedstat(void)
{
    AUTO_TEXT text = {0};
    struct proc_schedstat own;
    return procfs_read(AT_FDCWD, "/proc/self/schedstat", &text) &&
           procfs_parse_schedstat(text_string(&text), &own) && own.switches;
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
    target->has_schedstat = kernel_has_schedstat();
    target->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!holder_init(&target->holder) || target->wake_fd < 0)
        return error_from_errno(errno, "cannot set up sampling");
    return options->listener ? perf_engine_start(target) : NULL;
}

static struct error *keep_unless(struct error *error, struct linux_target *target, struct target **result)
{
    if (error)
        destroy(&target->base);
    *result = error ? NULL : &target->base;
    return error;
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
    return refusal_of_process(&traced_process_create(target, pid, folder)->process);
}

struct error *target_attach(const struct target_options *options, int32_t pid, struct target **result)
{
    struct linux_target *target;
    struct error *error = target_create(options, &target);
    return keep_unless(error ? error : attach(target, pid), target, result);
}

static struct error *start(struct linux_target *target, const struct launch *launch)
{
    int32_t pid;
    TRY(launch_command(launch, &pid));
    struct traced_process *traced = traced_process_create(target, pid, procfs_open_process(pid));
    traced->is_own_child = traced->process.process.launched = true;
    linux_process_load_image(&traced->process);
    return NULL;
}

struct error *target_launch(const struct target_options *options, const struct launch *launch,
                            struct target **result)
{
    struct linux_target *target;
    struct error *error = target_create(options, &target);
    return keep_unless(error ? error : start(target, launch), target, result);
}
