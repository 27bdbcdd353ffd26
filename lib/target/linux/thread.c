#include "target/linux/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/multiplexed_calls.h"

enum { SHORT_FILE_SIZE = 1024, STATUS_FILE_SIZE = 16 * 1024 };

struct thread *thread_create(struct traced_process *traced, int32_t id, bool was_born_meanwhile)
{
    struct thread *thread = xcalloc(1, sizeof *thread);
    struct process *process = &traced->process.process;
    thread->base = (struct target_thread){.process = process, .id = id, .is_main = id == process->pid};
    thread->traced = traced;
    thread->is_first_look = true;
    thread->was_born_meanwhile = thread->guard.is_known = was_born_meanwhile;
    if (was_born_meanwhile)
        thread->core = (struct core_history){.state = WOKEN, .has_counts = true, .has_offset = true};
    thread_forget_stack(thread);
    for (int file = 0; file < THREAD_FILE_COUNT; file++)
        thread->fds[file] = -1;
    return thread;
}

void thread_forget_stack(struct thread *thread)
{
    thread->plan = (struct stack_plan){.careful_memory = &thread->traced->process.present_memory};
    thread->last_stack = NO_STACK;
    thread->may_repeat = false;
    thread->timed_call.name = NULL;
}

static void close_files_from(struct linux_target *target, struct thread *thread, enum thread_file first)
{
    for (enum thread_file file = first; file < THREAD_FILE_COUNT; file++) {
        target->spare_fds += thread->fds[file] >= 0;
        close_indirect(&thread->fds[file]);
    }
}

void thread_close_files(struct linux_target *target, struct thread *thread)
{
    close_files_from(target, thread, SCHEDSTAT_FILE);
}

void thread_close_busy_files(struct linux_target *target, struct thread *thread)
{
    close_files_from(target, thread,
                     target->spare_fds > (size_t)RESERVED_FDS * 8 ? STAT_FILE : SCHEDSTAT_FILE);
}

void thread_destroy(struct linux_target *target, struct thread *thread)
{
    thread_close_files(target, thread);
    free(thread);
}

static int open_file(const struct thread *thread, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", thread->base.id, name);
    return linux_process_open_path(&thread->traced->process, path, O_RDONLY);
}

static bool read_file(struct linux_target *target, struct thread *thread, enum thread_file file, char *text,
                      size_t size)
{
    static const char *const names[] = {"schedstat", "stat", "status", "syscall", "children"};
    int fd = thread->fds[file] >= 0 ? thread->fds[file] : open_file(thread, names[file]);
    target->statistics.ran_out_of_descriptors |= fd < 0 && errno == EMFILE;
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    /* A kernel may be built without the last two files. */
    if (length < 0 && (errno == ESRCH || errno == EBADF || (errno == ENOENT && file < SYSCALL_FILE)))
        thread->has_ended = true;
    text[MAX(length, 0)] = '\0';
    if (fd >= 0 && thread->fds[file] < 0) {
        if (thread->ran_recently && thread->traced->keeps_files && target->spare_fds > RESERVED_FDS) {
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
    struct proc_stat stat;
    if (!read_file(target, thread, STAT_FILE, text, sizeof text) || !procfs_parse_stat(text, &stat))
        return false;
    /* A parked process's files are opened by their path, which a later process may have. */
    if (thread->base.is_main ? stat.start_ticks != thread->traced->process.start_ticks
                             : thread->stat.state && stat.start_ticks != thread->stat.start_ticks) {
        thread->has_ended = true;
        return false;
    }
    thread->stat = stat;
    return true;
}

static bool read_status(struct linux_target *target, struct thread *thread, struct switch_counts *counts)
{
    char text[STATUS_FILE_SIZE];
    return read_file(target, thread, STATUS_FILE, text, sizeof text) && procfs_parse_switches(text, counts);
}

bool thread_read_switches(struct linux_target *target, struct thread *thread, struct switch_counts *counts)
{
    return read_status(target, thread, counts) && thread_read_schedule(target, thread, &counts->schedule);
}

/* For kernels without CONFIG_SCHED_INFO: slower, and only as fine as the clock tick. */
static bool estimate_schedule(struct linux_target *target, struct thread *thread,
                              struct proc_schedstat *schedule)
{
    char text[SHORT_FILE_SIZE];
    struct proc_stat stat;
    struct switch_counts counts;
    if (!read_file(target, thread, STAT_FILE, text, sizeof text) || !procfs_parse_stat(text, &stat) ||
        !read_status(target, thread, &counts))
        return false;
    schedule->runtime = (uint64_t)procfs_ticks_to_time(stat.user_ticks + stat.system_ticks);
    schedule->waited = 0;
    /* status counts the times that it left a CPU. */
    schedule->switches = (counts.sleeps + counts.preemptions) * 2 + counts.is_runnable;
    return true;
}

bool thread_read_schedule(struct linux_target *target, struct thread *thread, struct proc_schedstat *schedule)
{
    char text[SHORT_FILE_SIZE];
    if (!target->kernel.has_schedstat)
        return estimate_schedule(target, thread, schedule);
    return read_file(target, thread, SCHEDSTAT_FILE, text, sizeof text) &&
           procfs_parse_schedstat(text, schedule);
}

bool thread_read_blocked(struct linux_target *target, struct thread *thread, struct blocked_thread *blocked)
{
    char text[SHORT_FILE_SIZE];
    struct linux_process *process = &thread->traced->process;
    if (!read_file(target, thread, SYSCALL_FILE, text, sizeof text) || !procfs_parse_syscall(text, blocked))
        return false;
    blocked->packed = blocked->call;
    if (process->abi)
        multiplexed_call_unpack(process->abi->calls, &process->process.memory, &blocked->call.number,
                                blocked->call.arguments);
    return true;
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

const char *thread_call_name(const struct thread *thread, const struct call *call)
{
    return system_call_name(thread->traced->process.abi->calls, call->number);
}

void thread_note_call(struct thread *thread, const struct call *call, uint64_t sp)
{
    const char *name = thread_call_name(thread, call);
    if ((system_call_traits(name) & CALL_RESUMES) && strcmp(name, "restart_syscall") != 0) {
        thread->timed_call.name = name;
        thread->timed_call.sp = sp;
    }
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
        return thread->counted_state == RUN_STATE_RUNNING &&
               (thread->last_stack == BLOCKED_STACK || elapsed > CPU_CLOCK_STEP);
    return now->waited - MIN(now->waited, before.waited) > elapsed / 2;
}

void thread_observe(struct linux_target *target, struct thread *thread, struct observation observation)
{
    observation.time = thread->counted_time = MAX(observation.time, thread->counted_time);
    thread->counted_state = observation.state;
    target->counted_weight += observation.weight;
    target->options.listener->count(target->options.listener, &thread->base, &observation);
}

void thread_count(struct linux_target *target, struct thread *thread, uint64_t time, uint64_t weight,
                  enum run_state state)
{
    if (!weight)
        return;
    bool is_blocked = thread->last_stack == BLOCKED_STACK && state != RUN_STATE_RUNNING;
    thread_observe(target, thread,
                   (struct observation){.time = time,
                                        .weight = weight,
                                        .state = state,
                                        .wait = is_blocked ? thread->wait : NULL,
                                        .has_no_stack = thread->last_stack == NO_STACK,
                                        .is_starved = target->options.mode == MODE_WALL &&
                                                      was_starved(target, thread, time, state)});
}
