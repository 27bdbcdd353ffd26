/* The state that the parts of the Linux target share: who is watched, and what is known of each thread. */
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "target/cpu_account.h"
#include "target/linux/ptrace/hold.h"
#include "target/stack_plan.h"

/* With more processes than this, an idle one is judged by its clock alone, and keeps no file open. */
enum { FEW_PROCESSES = 32 };
/* The last of `spare_fds` are for perf events. */
enum { RESERVED_FDS = 128 };

enum thread_file { SCHEDSTAT_FILE, STAT_FILE, STATUS_FILE, SYSCALL_FILE, CHILDREN_FILE, THREAD_FILE_COUNT };

/* What the listener's last walk of a thread was of. */
enum last_stack { NO_STACK, RUNNING_STACK, BLOCKED_STACK };

/* Where a thread is that /proc calls running. */
enum core_state {
    MAYBE_WOKEN, /* It may be any of the next three. */
    ON_CORE,
    PREEMPTED, /* In the midst of its work. */
    WOKEN,     /* It waits for a core, in the call that it slept in. */
    NOT_RUNNABLE,
};

/* See core_state.h. */
struct core_history {
    struct switch_counts counts; /* As last read. */
    enum core_state state;
    int64_t offset; /* Its departures from a core less its arrivals, while it is on none. */
    bool has_counts, has_offset;
    bool has_not_slept;       /* Between the last two readings. */
    uint64_t offset_time;     /* When the offset was last measured. */
    uint64_t steady_arrivals; /* What they are while it has only been let go after a stop; or 0. */
    uint64_t steady_until;
};

/* See ptrace/guard.h. Its marks are readings of the thread's own CPU time. */
struct stop_guard {
    bool is_known; /* It was seen in a wait, or out of one. */
    unsigned unknown_looks;
    uint64_t in_transfer_until, transfer_user_ticks;
    uint64_t in_socket_until, own_code_until;
    uint64_t wait_sp, wait_fd; /* Of the last call that was examined. */
    bool wait_is_on_socket;
    uint64_t no_stop_until; /* By the real clock. */
    unsigned cut_calls;
    struct transfer_memory transfers;
};

struct thread {
    struct target_thread base;
    struct traced_process *traced;
    int fds[THREAD_FILE_COUNT]; /* Kept open only while it runs now and then. */
    bool is_wanted, has_ended;
    bool ran_recently; /* Looked at on every tick, rather than when the process's clock calls for it. */
    bool has_run;      /* Since it was last sampled. */
    bool is_first_look, was_born_meanwhile, needs_snapshot, may_have_children;
    uint64_t last_run_tick;
    uint64_t look_time, look_interval, stat_time, on_core_time;
    struct proc_schedstat schedule;
    struct proc_stat stat;
    uint64_t new_faults;                    /* Between the last two readings of `stat`. */
    uint64_t traced_since, traced_arrivals; /* When it was first seen in its latest stop by another tracer. */
    struct core_history core;
    struct stop_guard guard;

    /* In cpu mode; see accounting.h. */
    struct cpu_account account;
    uint64_t watched_time, system_ticks, accounted_arrivals;
    uint64_t cost_of_stops; /* That is yet to show in its system time. */
    bool has_own_account;
    bool may_repeat; /* Its latest sample had a stack. */
    enum unsampled_cause cause;
    unsigned kernel_tries;   /* Stops that may be spent on finding it in a system call. */
    uint64_t deep_copy_time; /* How long a copy of its stack takes when that is deep. */
    uint64_t deep_sightings; /* Since the last such copy. */

    uint64_t owed_ticks;                    /* In wall mode. */
    uint64_t counted_time;                  /* Of its latest sample. */
    struct proc_schedstat counted_schedule; /* Likewise, in wall mode. */
    enum run_state counted_state;

    struct stack_plan plan;
    enum last_stack last_stack;
    enum run_state state; /* With BLOCKED_STACK. */
    const char *wait;
    struct blocked_thread stopped_wait; /* One that it was stopped in, for its registers. */
    uint64_t stopped_wait_arrivals;     /* What they are once it is back in that. */
    struct {
        const char *name;
        uint64_t sp;
    } timed_call; /* The last one that the kernel may go on with as restart_syscall. */

    struct perf_thread *perf; /* Or NULL. */
};

/* See accounting.h. */
struct process_accounts {
    struct cpu_account brief_threads, brief_children;
    bool has_started, is_established;
    struct cpu_time first;   /* Its clocks when it was first seen, or 0 if it was born later. */
    struct cpu_time claimed; /* By threads with accounts of their own. */
    struct cpu_time pooled;  /* The rest, as far as it has been credited. */
    int64_t pooled_at_split; /* When its system time was last read. */
    struct cpu_time reaped;  /* All that the kernel has added up of the children that it waited for. */
    struct cpu_time reaped_credited; /* How much of that is dealt with. */
    struct cpu_time reaped_known;    /* How much of it we saw, or was there at the start. */
    bool has_reaped;
};

/* A process and its threads. */
struct traced_process {
    struct linux_process process;
    VECTOR(struct thread *) threads;
    struct map threads_by_id;
    uint64_t image;
    int32_t parent;
    bool is_root; /* Chosen by the user, rather than found as a child. */
    bool is_own_child, must_list, keeps_files;
    bool has_left; /* The cgroup. */
    uint64_t listed_scan;
    bool was_born_meanwhile, had_threads;
    uint64_t refused_since, hidden_since; /* Or 0. */
    bool was_warned_of;

    clockid_t clock;
    bool has_clock;
    uint64_t clock_time;    /* The latest reading: the sum of its threads' time, ended ones too. */
    uint64_t surveyed_time; /* The reading when its threads were last looked at. */
    uint64_t survey_tick, last_run_tick;
    uint64_t deferred_ticks; /* Since then, in wall mode. */
    uint64_t explained_time; /* How much of that clock the threads' own figures account for. */
    int64_t sweep_doubt;     /* What was unexplained when the sweep began, less what it has found. */
    size_t sweep_position, sweep_left;
    bool sweep_is_whole;
    struct process_accounts accounts;
};

/* A new process that may not be read. A service starts as root, and changes its user soon after. */
struct newborn {
    int32_t pid;
    uint64_t deadline;
};

/* See discovery.h. */
struct discovery {
    VECTOR(struct newborn) newborns;
    struct map passed_over; /* From a PID to the number of the last scan that listed it. */
    uint64_t scans, scan_time, next_scan_time;
    int32_t newest_pid, examined_pid;
    uint64_t overrun_tick; /* When there were last too many new PIDs to examine each. */
    bool must_scan;
    char *cgroup; /* Its folder, or NULL. */
    bool cgroup_is_gone;
};

/* What this kernel was built with. */
struct kernel_features {
    bool has_schedstat, has_children, has_syscall;
};

struct linux_target {
    struct target base;
    struct target_options options;
    struct traced_process *first; /* Its memory stays after its end. */
    VECTOR(struct traced_process *) processes;
    struct map processes_by_pid;
    struct discovery discovery;
    struct kernel_features kernel;
    struct kernel_symbols *kernel_symbols; /* With options.kernel_frames. */
    struct holder holder;
    struct stack_buffer buffer;
    struct perf_engine *perf; /* NULL where threads are stopped instead. */
    struct target_statistics statistics;
    size_t spare_fds, core_count;
    uint64_t random;
    uint64_t tick, first_tick_time, tick_time, tick_interval;
    uint64_t grid_time, ticks_due; /* Wall time is counted in whole periods from the start. */
    uint64_t eventful_time;        /* When a tick last met a new thread, or took a sample itself. */
    uint64_t next_wait_time;       /* Until then, no thread is stopped that must first get a core. */
    uint64_t stop_delay;           /* How long a thread that runs its own code usually takes to stop. */
    int64_t waiting_balance;       /* The most that such a thread is owed. */
    uint64_t counted_weight;
    int64_t carry;     /* For cpu_account_settle. */
    bool has_unwanted; /* Some thread is left out, so the time of unseen ones may be unwanted too. */
    bool is_snapshot, has_warned_of_waits;
    int wake_fd;
    atomic_bool is_interrupted;
};
