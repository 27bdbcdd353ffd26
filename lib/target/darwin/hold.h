/*
 * Suspends one thread at a time. Mach does not undo a thread_suspend when the caller ends, so every way in
 * which unspool can end or stop, short of SIGKILL and SIGSTOP, first waits for the hold to be over.
 */
#pragma once

#include <mach/mach.h>
#include <signal.h>
#include <stdbool.h>

struct hold {
    sigset_t mask;
};

/* Puts the guard in front of the signal actions of the moment, and of exit. Calls nest. */
void hold_guard_install(void);
void hold_guard_remove(void);

/* False where the thread is gone. Only after success call hold_end. */
bool hold_begin(struct hold *hold, thread_act_t thread);
void hold_end(struct hold *hold);
