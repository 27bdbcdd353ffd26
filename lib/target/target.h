/*
 * The processes being watched: live ones, the one in a core file, or those of a replay.
 * The main thread attaches or launches. All later calls come from one thread, apart from `interrupt`.
 */
#pragma once

#include <signal.h>

#include "space/process.h"

enum sample_mode { MODE_CPU, MODE_WALL };
enum engine { ENGINE_AUTO, ENGINE_PTRACE, ENGINE_PERF };

enum run_state {
    RUN_STATE_RUNNING, /* Or waiting for a core. */
    RUN_STATE_SLEEPING,
    RUN_STATE_UNINTERRUPTIBLE,
    RUN_STATE_STOPPED,
};

struct target_thread {
    struct process *process;
    int32_t id;
    int32_t own_id; /* In the process's own PID namespace; 0 where that is the same. */
    bool is_main;
    char name[64];
    void *observer; /* For the listener. */
};

enum { CAPTURE_MAX_STACKS = 2 };

/* A thread at one moment. */
struct capture {
    uint64_t time;
    struct registers registers;
    /* The stack from sp up; then the thread's own, where sp is on an alternate one. */
    struct memory_block stacks[CAPTURE_MAX_STACKS];
    struct system_call call;          /* Its name is NULL unless the thread is blocked in one. */
    bool has_snapshot;                /* Set by the listener's `snapshot`. */
    const char *const *kernel_frames; /* Their names, innermost first; they last until `walk` returns. */
    size_t kernel_frame_count;
};

struct walk_outcome {
    bool complete;
    bool needs_registers;     /* A capture with all registers would get further. */
    uint64_t missing_address; /* Stack that was wanted and not copied, or 0. */
    uint64_t highest_address; /* The end of the stack that the walk used. */
    uint64_t fingerprint;     /* Equal for walks through the same frames. */
    bool is_stale;            /* It ended at code that is no longer there. */
    bool has_new_module; /* One that was first seen after the capture, when another may have been there. */
};

struct observation {
    uint64_t time;
    uint64_t weight; /* In sampling periods, or the event's unit; at least 1. */
    enum run_state state;
    const char *wait;  /* What a blocked thread waits in, such as "futex"; or NULL. Never freed. */
    bool repeats;      /* It has the stack of the sample before, whatever was walked since. */
    bool has_no_stack; /* Time that cannot be charged to the last walk. */
    bool is_hidden;    /* It has none because it was spent in the kernel, which would not say where. */
    bool is_unsampled; /* CPU time that was used, and that no stack can be given. */
    bool is_starved;   /* Runnable, but it mostly had no core since its last sample. */
};

/* No call but `snapshot` is made while a thread is stopped. */
struct target_listener {
    /* Whether to sample this thread. Asked again when its name changes. */
    bool (*wants)(struct target_listener *self, const struct target_thread *thread);
    /*
     * Call before each capture. True where a runtime keeps frames on the heap, so that a sample is whole only
     * with a `snapshot`, which the kernel's own samples cannot have.
     */
    bool (*needs_snapshot)(struct target_listener *self, struct target_thread *thread);
    /* Call once the stack is copied, while the thread is still held or blocked. It is bounded in time. */
    void (*snapshot)(struct target_listener *self, struct target_thread *thread, struct capture *capture);
    /* Walks a capture, and keeps the result as the thread's stack. A target may try again with more. */
    struct walk_outcome (*walk)(struct target_listener *self, struct target_thread *thread,
                                struct capture *capture);
    /* Counts the thread's last walked stack as a sample. */
    void (*count)(struct target_listener *self, struct target_thread *thread,
                  const struct observation *observation);
    /* How long a thread was held. */
    void (*paused)(struct target_listener *self, uint64_t duration);
    void (*thread_renamed)(struct target_listener *self, struct target_thread *thread);
    /* Also called, threads first, for all that remain when the target is destroyed. */
    void (*thread_ended)(struct target_listener *self, struct target_thread *thread);
    /* Also called at an exec, after which the same process starts afresh. */
    void (*process_ended)(struct target_listener *self, struct process *process);
};

enum { MAX_WATCHED_PROCESSES = 32768 };

/* Processes to watch beside the one that is attached to. */
struct process_selection {
    const int32_t *pids;
    size_t pid_count;
    const char *cgroup; /* All that are in it or below it, now or later; or NULL. */
    bool all;           /* All that may be traced. */
};

struct target_options {
    enum sample_mode mode;
    enum engine engine;
    uint64_t period;
    bool follow_children;
    bool kernel_frames;
    struct process_selection others;
    struct target_listener *listener; /* May be NULL where `tick` is never called. */
    struct warnings *warnings;
    struct warnings *debug_log; /* Or NULL. */
};

struct launch {
    char *const *arguments;   /* NULL-terminated. The first is looked up in PATH. */
    char *const *environment; /* NAME=VALUE to set on top of ours; NULL-terminated, or NULL. */
    bool stdout_to_stderr;
    void (*before_exec)(int32_t pid); /* The new process waits for this to return. May be NULL. */
};

enum unsampled_cause {
    UNSAMPLED_MISSED,  /* No sample met the thread while it ran that kind of code. */
    UNSAMPLED_BRIEF,   /* Threads or processes ended too soon. */
    UNSAMPLED_SPARED,  /* A stop might have done harm. */
    UNSAMPLED_REFUSED, /* Another tracer had the thread, or it may not be read. */
    UNSAMPLED_LATE,    /* The kernel's samples were not collected in time. */
    UNSAMPLED_CAUSE_COUNT,
};

struct target_statistics {
    const char *engine;
    const char *crash_signal; /* In a core file; or NULL. */
    int32_t crashed_thread;
    uint64_t lost_samples;
    uint64_t restarted_calls;   /* Calls that a stop interrupted, and that were put back. */
    uint64_t partial_transfers; /* Reads and writes that a stop may have cut short. */
    uint64_t short_batches;     /* Likewise for calls whose results do not tell. */
    uint64_t unsampled[UNSAMPLED_CAUSE_COUNT];
    uint64_t cpu_time, system_time; /* In cpu mode. */
    uint64_t skipped_processes;     /* They may not be traced. */
    bool has_too_many_processes, ran_out_of_descriptors;
    bool has_watched, is_estimate, is_rough_estimate; /* Of events. */
    int32_t survivor; /* A process that the launched command left running; or 0. */
};

struct target {
    const struct target_ops *ops;
};

struct target_ops {
    /* Lets go of every thread. A launched command runs on, and is never reaped here: the caller waits. */
    void (*destroy)(struct target *target);
    /* The process that was attached to or launched. Lasts as long as the target. */
    struct process *(*process)(struct target *target);
    /* Samples the threads that are due. False once the chosen processes have ended. */
    bool (*tick)(struct target *target);
    /* Sleeps until the deadline or an interrupt, finishing samples meanwhile. NULL where one tick is all. */
    void (*wait)(struct target *target, uint64_t deadline);
    /* Samples every thread once, whatever the mode, however many there are. */
    void (*sample_all)(struct target *target);
    /* Samples each blocked thread once more, with weight 1. Passes over those that run. May be NULL. */
    void (*sample_blocked)(struct target *target);
    /* Ends all threads as `destroy` would, so that the statistics are final. May be NULL. */
    void (*finish)(struct target *target);
    /* Ends a wait early. Safe from any thread. NULL where `wait` is. */
    void (*interrupt)(struct target *target);
    struct target_statistics (*statistics)(struct target *target);
};

static inline void target_destroy(struct target *target)
{
    if (target)
        target->ops->destroy(target);
}

/*
 * These two make the live target of the system that unspool was built for. A refusal names the remedy.
 * The PID is 0 where `options->others` has a cgroup, or all.
 */
struct error *target_attach(const struct target_options *options, int32_t pid, struct target **target);
/* The command starts with the signal mask and actions, and the limits, that unspool started with. */
struct error *target_launch(const struct target_options *options, const struct launch *launch,
                            struct target **target);

/* Refuses what this system cannot do. */
struct error *target_check_options(const struct target_options *options);

/* Call once from the main thread, before any signal action is changed or thread started. */
void target_prepare_process(void);
/* Whether a program of this name runs the file that is its first operand, and so also goes by that name. */
typedef bool launcher_test(const char *program);
/* Finds the one process with this name, or the root of one tree of them. The error lists the candidates. */
struct error *target_find_by_name(const char *name, launcher_test *is_launcher, int32_t *pid);

/* Whether this SIGINT is a Ctrl-C, which a launched command then got too. Safe in a signal handler. */
bool target_signal_is_from_terminal(const siginfo_t *signal);

/* Whether this system's object files are read for file, line and inlined functions. */
bool target_has_source_lines(void);

/* Another library's unwinder: one step over a capture's memory. NULL where the system has none. */
typedef bool libunwind_step_function(struct process *process, struct memory *memory, bool in_call,
                                     struct registers *registers);
libunwind_step_function *target_libunwind_step(void);
