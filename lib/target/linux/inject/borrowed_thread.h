/*
 * Makes a sleeping thread of the target run one system call of ours, and puts it back to sleep as it was.
 * If unspool is killed in between, the thread goes on with our registers: this is the risk of --mono pmip.
 */
#pragma once

#include "target/linux/inject/injection.h"

struct borrowed_call {
    uint64_t number, arguments[INJECTION_ARGUMENTS];
    uint64_t time; /* Just before it ran. */
    int64_t result;
    pid_t child; /* Made by the call, and now traced by us; or 0. In our PID namespace. */
};

/* Waits until the deadline for the thread of that name to be in a futex wait with no time limit. */
struct error *borrow_thread(struct process *process, const char *name, uint64_t deadline,
                            struct borrowed_call *call);
