/* The text of /proc files. The parsers take NUL-terminated text, and do no I/O. */
#pragma once

#include "base/text.h"
#include "space/process.h"
#include "target/linux/abi/abi.h"

enum { MAX_GROUPS = 64 };

struct proc_stat {
    char name[64];
    char state;
    bool is_kernel_thread, is_exiting;
    int32_t parent;
    uint64_t user_ticks, system_ticks, start_ticks, faults;
    uint64_t child_user_ticks, child_system_ticks; /* Of the children that its process has waited for. */
    uint64_t image; /* Differs after an exec; 0 where the memory is gone, hidden, or being set up. */
    int processor;
};

struct proc_schedstat {
    uint64_t runtime;
    uint64_t waited;   /* For a core, or in a throttled cgroup. Added to when it next gets one. */
    uint64_t switches; /* How often it was put on a CPU. */
};

/* From status, and then from schedstat. */
struct switch_counts {
    bool is_runnable;
    uint64_t sleeps, preemptions; /* How often it left a CPU. */
    struct proc_schedstat schedule;
};

struct proc_status {
    int32_t tgid, tracer;
    int32_t own_pid, own_thread_id; /* In its own PID namespace. */
    uint32_t uids[4], gids[4];      /* Real, effective, saved, file system. */
    gid_t groups[MAX_GROUPS];
    size_t group_count;
    uint64_t capabilities; /* Effective. */
};

bool procfs_parse_stat(const char *text, struct proc_stat *stat);
bool procfs_parse_schedstat(const char *text, struct proc_schedstat *schedstat);
bool procfs_parse_status(const char *text, struct proc_status *status);
/* Leaves counts->schedule alone. */
bool procfs_parse_switches(const char *status, struct switch_counts *counts);
int64_t procfs_ticks_to_time(uint64_t ticks);
/* False where the thread is running. */
bool procfs_parse_syscall(const char *text, struct blocked_thread *thread);
void procfs_parse_maps(const char *text, mapping_vector *mappings);

/* Turns the text of cmdline into one line. */
void procfs_join_words(struct text *text);

/* Replaces the text with a file's, up to 256 MiB. False with errno. */
bool procfs_read(int folder, const char *name, struct text *text);
bool procfs_read_stat(int folder, struct proc_stat *stat);
bool procfs_read_status(int folder, struct proc_status *status);
/* A file of /proc/PID/task/TID, by its path. */
bool procfs_read_thread_file(int32_t pid, int32_t tid, const char *name, struct text *text);
/* The call that a thread is blocked or stopped in. */
bool procfs_read_call(int32_t pid, int32_t tid, struct call *call);
/* Opens /proc/PID, which then stands for that process even if its PID is reused. */
int procfs_open_process(int32_t pid);

typedef VECTOR(int32_t) id_vector;
/* Appends the names in a folder that are numbers. */
void procfs_list_ids(int folder, const char *name, id_vector *ids);
