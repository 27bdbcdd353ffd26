/* The state that the parts of the Linux target share: who is watched, and what is known of each thread. */
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "target/cpu_credit.h"
#include "target/linux/ptrace/hold.h"
#include "target/stack_plan.h"

/* A running thread's CPU time is brought up to date only at the kernel's own tick. */
#define LONGEST_KERNEL_TICK (10 * MILLISECOND)

enum thread_file { SCHEDSTAT_FILE, STAT_FILE, SYSCALL_FILE, CHILDREN_FILE, THREAD_FILE_COUNT };

/* What the listener's last walk of a thread was of. */
enum last_stack { NO_STACK, RUNNING_STACK, BLOCKED_STACK };

struct thread {
    struct target_thread base;
    struct traced_process *traced;
    int fds[THREAD_FILE_COUNT]; /* Kept open only while it is lively. */
    bool is_wanted, has_ended;
    bool ran_recently; /* Looked at on every tick, rather than when the process's clock calls for it. */
    bool has_run;      /* Since it was last sampled. */
    bool is_first_look;
    uint64_t last_run_tick;
    struct proc_schedstat schedule;
    struct proc_stat stat;
    struct cpu_credit credit;
    uint64_t owed_ticks;                    /* In wall mode. */
    uint64_t counted_time;                  /* Of its latest sample. */
    struct proc_schedstat counted_schedule; /* Likewise, in wall mode. */

    struct stack_plan plan;
    enum last_stack last_stack;
    enum run_state state; /* With BLOCKED_STACK. */
    const char *wait;

    /* Against cutting transfers short. */
    uint64_t in_large_transfer_until, large_transfer_user_ticks;
    uint64_t no_stop_until;
    unsigned cut_transfers;

    struct perf_thread *perf; /* Or NULL. */
};

/* A process and its threads. */
struct traced_process {
    struct linux_process process;
    VECTOR(struct thread *) threads;
    struct map threads_by_id;
    int task_folder;
    uint64_t image;
    bool is_own_child, must_list, was_refused;

    clockid_t clock;
    bool has_clock;
    uint64_t explained_time; /* How much of that clock the threads' own figures account for. */
    int64_t sweep_doubt;     /* What was unexplained when the sweep began, less what it has found. */
    size_t sweep_position, sweep_left;
};

struct linux_target {
    struct target base;
    struct target_options options;
    VECTOR(struct traced_process *) processes; /* The first is the one attached to, and stays. */
    struct map processes_by_pid;
    struct holder holder;
    struct stack_buffer buffer;
    struct perf_engine *perf; /* NULL where threads are stopped instead. */
    struct target_statistics statistics;
    size_t spare_fds;
    uint64_t random;
    uint64_t tick, tick_time, tick_interval;
    uint64_t grid_time, ticks_due; /* Wall time is counted in whole periods from the start. */
    uint64_t eventful_time;        /* When a tick last met a new thread, or took a sample itself. */
    int wake_fd;
    atomic_bool is_interrupted;
    bool has_schedstat;
};
