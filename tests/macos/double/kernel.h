/*
 * The double's insides. It serves Mach's calls from ptrace and /proc, and keeps a ledger of what they hand
 * out. A test steers it through the environment:
 *   DOUBLE_LEDGER   a file for struct ledger, which outlasts a crash
 *   DOUBLE_FAIL     "CALL N": every Nth such call fails. "stack_read" fails a read during a suspension,
 *                   "short_read" cuts one, and "later_task_for_pid" spares the first task.
 *   DOUBLE_IN_HOLD  what befalls the profiler during a suspension: "signal N", "crash", "exit" or "no_memory"
 *   DOUBLE_SIGNING  the target's code-signing flags
 *   DOUBLE_FLAGS    bits to flip in the target's p_flag
 */
#pragma once

#include <stdbool.h>

#include "darwin.h"

struct ledger {
    int64_t rights, buffers, suspended; /* Outstanding. */
    int64_t suspensions, states, failures;
    int64_t misuses; /* Calls that break Mach's rules. */
};

struct port {
    int64_t rights;
    int pid;
    int tid;    /* 0 for a task. */
    int memory; /* /proc/PID/mem, which goes blank at an exec or exit, just when a port would die. */
    int suspensions;
    int signal;           /* One that a stop intercepted. */
    uint64_t hidden_time; /* CPU time that ptrace cost a sleeping thread, and Mach would not. */
};

/* Of /proc/PID/task/TID/stat. */
struct linux_status {
    char name[17];
    char state;
    int parent;
    unsigned flags;
    uint64_t start_ticks;
};

extern struct ledger *ledger;

bool should_fail(const char *call);
long setting(const char *name);
kern_return_t misuse(const char *what);

/* Makes one more right to a task or thread, under the name that it has already if there is one. */
mach_port_name_t port_give(int pid, int tid);
/* Gives MACH_SEND_INVALID_DEST for a port that has died. */
kern_return_t port_find(mach_port_name_t name, bool is_thread, struct port **port);

/* Reads a small file of /proc as a string, and gives its length. */
__attribute__((format(printf, 3, 4))) size_t read_proc(char *text, size_t size, const char *format, ...);
bool read_linux_status(int pid, int tid, struct linux_status *status);
/* Lists the numbers in a folder of /proc. */
size_t list_numbers(const char *folder, int *numbers, size_t room);
