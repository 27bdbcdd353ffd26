/* target.h on Mach. Nothing announces a new thread or child here, so each tick looks for them. */
#include <fcntl.h>
#include <signal.h>
#include <sys/select.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "target/darwin/children.h"
#include "target/darwin/hold.h"
#include "target/darwin/launch.h"

struct darwin_target {
    struct target base;
    struct sampling sampling;
    struct task_watch *root;
    struct children children;
    uint64_t counted_until; /* Wall time. */
    int wake[2];
};

static void destroy(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    children_deinit(&target->children, &target->sampling);
    task_watch_destroy(target->root, &target->sampling);
    hold_guard_remove();
    stack_buffer_deinit(&target->sampling.buffer);
    close_indirect(&target->wake[0]);
    close_indirect(&target->wake[1]);
    free(target);
}

static struct process *first_process(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    return &target->root->task.process;
}

/* A weight of 0 samples by CPU time. */
static void sample_process(struct sampling *sampling, struct task_watch *watch, uint32_t weight)
{
    map_for_each (entry, &watch->threads) {
        if (weight)
            thread_sample_wall(sampling, map_pointer(entry), weight);
        else
            thread_sample_cpu(sampling, map_pointer(entry));
    }
}

static bool sample_all(struct darwin_target *target, uint32_t weight)
{
    struct sampling *sampling = &target->sampling;
    if (!task_watch_update(target->root, sampling) && !task_watch_follow_exec(target->root, sampling))
        return false;
    sample_process(sampling, target->root, weight);
    if (sampling->options.follow_children)
        children_update(&target->children, sampling, &target->root->task.process);
    vector_for_each (child, &target->children.watches)
        sample_process(sampling, *child, weight);
    return true;
}

/* A tick that comes late stands for the periods that it missed. */
static uint32_t wall_weight(struct darwin_target *target)
{
    uint64_t now = clock_now(), period = target->sampling.options.period;
    if (!target->counted_until)
        target->counted_until = now;
    uint64_t weight = now > target->counted_until ? MAX((now - target->counted_until) / period, 1) : 1;
    target->counted_until += weight * period;
    return (uint32_t)MIN(weight, UINT32_MAX);
}

static bool tick(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    return sample_all(target, target->sampling.options.mode == MODE_WALL ? wall_weight(target) : 0);
}

static void sample_every_thread(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    sample_all(target, 1);
}

static void wait_until(struct target *base, uint64_t deadline)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    for (uint64_t now; (now = clock_now()) < deadline;) {
        /* macOS refuses a timeout of more than a few years. */
        struct timespec timeout = to_timespec(MIN(deadline - now, 3600 * SECOND));
        fd_set readable;
        FD_ZERO(&readable);
        FD_SET(target->wake[0], &readable);
        char bytes[64];
        if (pselect(target->wake[0] + 1, &readable, NULL, NULL, &timeout, NULL) > 0 &&
            read(target->wake[0], bytes, sizeof bytes) > 0)
            return;
    }
}

static void interrupt(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    /* Where the pipe is full, an interrupt is on its way already. */
    ssize_t written = write(target->wake[1], "", 1);
    (void)written;
}

static struct target_statistics statistics_of(struct target *base)
{
    struct darwin_target *target = CONTAINER_OF(base, struct darwin_target, base);
    return (struct target_statistics){.engine = "mach", .lost_samples = target->sampling.lost_samples};
}

bool target_has_source_lines(void)
{
    return false;
}

libunwind_step_function *target_libunwind_step(void)
{
    return NULL;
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

/* ENGINE_PTRACE asks for stop, copy and resume, which is what this does. */
static struct error *check_engine(enum engine engine)
{
    if (engine != ENGINE_PERF)
        return NULL;
    return error_usage("the perf engine is Linux's; on macOS leave --engine out");
}

static struct error *open_wake_pipe(int wake[2])
{
    if (pipe(wake) != 0)
        return error_create("cannot make a pipe; raise the limit on open files");
    for (int i = 0; i < 2; i++) {
        fcntl(wake[i], F_SETFD, FD_CLOEXEC);
        fcntl(wake[i], F_SETFL, O_NONBLOCK);
    }
    return wake[0] < FD_SETSIZE ? NULL : error_create("too many files are open; close some before unspool");
}

static struct error *create(const struct target_options *options, int32_t pid, bool launched,
                            struct target **result)
{
    struct task_watch *root;
    TRY(task_watch_create(pid, launched, &root));
    root->is_new = launched;
    struct darwin_target *target = xcalloc(1, sizeof *target);
    *target = (struct darwin_target){.base = {.ops = &ops},
                                     .sampling = {.options = *options, .random = clock_now()},
                                     .root = root,
                                     .children = {.began = clock_read(CLOCK_REALTIME)},
                                     .wake = {-1, -1}};
    hold_guard_install();
    struct error *error = open_wake_pipe(target->wake);
    if (error)
        destroy(&target->base);
    else
        *result = &target->base;
    return error;
}

struct error *target_attach(const struct target_options *options, int32_t pid, struct target **target)
{
    TRY(check_engine(options->engine));
    return create(options, pid, false, target);
}

struct error *target_launch(const struct target_options *options, const struct launch *launch,
                            struct target **target)
{
    int32_t pid;
    TRY(check_engine(options->engine));
    TRY(launch_suspended(launch, &pid));
    struct error *error = create(options, pid, true, target);
    if (error)
        launch_abandon(pid);
    else
        kill(pid, SIGCONT);
    return error;
}
