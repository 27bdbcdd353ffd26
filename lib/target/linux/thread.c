#include "target/linux/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { SHORT_FILE_SIZE = 1024 };

struct thread *thread_create(struct traced_process *traced, int32_t id)
{
    struct thread *thread = xcalloc(1, sizeof *thread);
    struct process *process = &traced->process.process;
    thread->base = (struct target_thread){.process = process, .id = id, .is_main = id == process->pid};
    thread->traced = traced;
    thread->is_first_look = true;
    for (int file = 0; file < THREAD_FILE_COUNT; file++)
        thread->fds[file] = -1;
    return thread;
}

void thread_close_files(struct linux_target *target, struct thread *thread)
{
    for (int file = 0; file < THREAD_FILE_COUNT; file++) {
        target->spare_fds += thread->fds[file] >= 0;
        close_indirect(&thread->fds[file]);
    }
}

void thread_destroy(struct linux_target *target, struct thread *thread)
{
    thread_close_files(target, thread);
    free(thread);
}

static int open_file(const struct thread *thread, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "%d/%s", thread->base.id, name);
    return openat(thread->traced->task_folder, path, O_RDONLY | O_CLOEXEC);
}

static bool read_file(struct linux_target *target, struct thread *thread, enum thread_file file, char *text,
                      size_t size)
{
    static const char *const names[] = {"schedstat", "stat", "syscall", "children"};
    int fd = thread->fds[file] >= 0 ? thread->fds[file] : open_file(thread, names[file]);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    /* A kernel may be built without the last two files. */
    if (length < 0 && (errno == ESRCH || (errno == ENOENT && file < SYSCALL_FILE)))
        thread->has_ended = true;
    text[MAX(length, 0)] = '\0';
    if (fd >= 0 && thread->fds[file] < 0) {
        if (thread->ran_recently && target->spare_fds) {
            thread->fds[file] = fd;
            target->spare_fds--;
        } else {
            close(fd);
        }
    }
    return length >= 0;
}

bool thread_read_stat(struct linux_target *target, struct thread *thread)
{
    char text[SHORT_FILE_SIZE];
    return read_file(target, thread, STAT_FILE, text, sizeof text) && procfs_parse_stat(text, &thread->stat);
}

/* For kernels without CONFIG_SCHED_INFO: slower, and only as fine as the clock tick. */
static bool estimate_schedule(struct linux_target *target, struct thread *thread,
                              struct proc_schedstat *schedule)
{
    struct proc_status status;
    AUTO_CLOSE int folder = open_file(thread, ".");
    if (!thread_read_stat(target, thread) || !procfs_read_status(folder, &status))
        return false;
    uint64_t ticks = thread->stat.user_ticks + thread->stat.system_ticks;
    schedule->runtime = ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    schedule->waited = 0;
    /* status counts the times that it left a CPU. */
    schedule->switches = status.switches * 2 + (thread->stat.state == 'R');
    return true;
}

bool thread_read_schedule(struct linux_target *target, struct thread *thread, struct proc_schedstat *schedule)
{
    char text[SHORT_FILE_SIZE];
    if (!target->has_schedstat)
        return estimate_schedule(target, thread, schedule);
    return read_file(target, thread, SCHEDSTAT_FILE, text, sizeof text) &&
           procfs_parse_schedstat(text, schedule);
}

bool thread_read_blocked(struct linux_target *target, struct thread *thread, struct blocked_thread *blocked)
{
    char text[SHORT_FILE_SIZE];
    return read_file(target, thread, SYSCALL_FILE, text, sizeof text) && procfs_parse_syscall(text, blocked);
}

void thread_read_children(struct linux_target *target, struct thread *thread, id_vector *children)
{
    char text[SHORT_FILE_SIZE], *end = text;
    if (!read_file(target, thread, CHILDREN_FILE, text, sizeof text))
        return;
    AUTO_TEXT whole = {0};
    if (strlen(text) == sizeof text - 1) {
        AUTO_CLOSE int folder = open_file(thread, ".");
        if (procfs_read(folder, "children", &whole) && whole.data)
            end = whole.data;
    }
    for (int32_t pid; (pid = (int32_t)strtol(end, &end, 10)) > 0 && *end == ' ';)
        vector_push(children, pid);
}

bool thread_walk(struct linux_target *target, struct thread *thread, struct capture *capture,
                 struct walk_outcome *outcome)
{
    *outcome = target->options.listener->walk(target->options.listener, &thread->base, capture);
    return stack_plan_learn(&thread->plan, capture, outcome);
}

/* Whether it spent most of the time since its last sample in wanting a core. */
static bool was_starved(struct linux_target *target, struct thread *thread, uint64_t time,
                        enum run_state state)
{
    struct proc_schedstat before = thread->counted_schedule, *now = &thread->counted_schedule;
    *now = thread->schedule;
    if (state != RUN_STATE_RUNNING || !thread_read_schedule(target, thread, now) || !thread->counted_time)
        return false;
    uint64_t elapsed = time - MIN(time, thread->counted_time);
    /* A wait that is not over yet is in no figure. */
    if (now->switches == before.switches && now->runtime == before.runtime)
        return thread->last_stack == BLOCKED_STACK || elapsed > LONGEST_KERNEL_TICK;
    return now->waited - MIN(now->waited, before.waited) > elapsed / 2;
}

void thread_count(struct linux_target *target, struct thread *thread, uint64_t time, uint64_t weight,
                  enum run_state state)
{
    if (!weight)
        return;
    bool is_starved = target->options.mode == MODE_WALL && was_starved(target, thread, time, state);
    thread->counted_time = MAX(time, thread->counted_time);
    struct observation observation = {.time = thread->counted_time,
                                      .weight = (uint32_t)MIN(weight, (uint64_t)UINT32_MAX),
                                      .state = state,
                                      .is_starved = is_starved,
                                      .has_no_stack = thread->last_stack == NO_STACK};
    if (thread->last_stack == BLOCKED_STACK && state != RUN_STATE_RUNNING)
        observation.wait = thread->wait;
    target->options.listener->count(target->options.listener, &thread->base, &observation);
}

uint64_t thread_take_weight(struct linux_target *target, struct thread *thread)
{
    if (target->options.mode == MODE_CPU)
        return cpu_credit_take(&thread->credit, target->options.period);
    uint64_t weight = thread->owed_ticks;
    thread->owed_ticks = 0;
    return weight;
}
