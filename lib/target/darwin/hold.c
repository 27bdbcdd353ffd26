#include "target/darwin/hold.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"

enum { PATIENCE_IN_NAPS = 20000 };

/* Signal handlers have no other way to these. */
static atomic_bool is_holding;
static atomic_int barriers; /* No hold begins while any stands. */
static _Atomic(thread_act_t) suspended;
static _Atomic(pthread_t) holder;
static struct sigaction displaced[NSIG];
static unsigned installations;

static void nap(void)
{
    sleep_for(100 * MICROSECOND);
}

/* Whoever comes first resumes the thread, and nobody does so twice. */
static void resume(void)
{
    thread_act_t thread = atomic_exchange(&suspended, MACH_PORT_NULL);
    if (thread != MACH_PORT_NULL)
        thread_resume(thread);
}

static void raise_barrier(void)
{
    barriers++;
    /* A holder that is itself crashing will never finish. */
    for (int i = 0; i < PATIENCE_IN_NAPS && is_holding && !pthread_equal(holder, pthread_self()); i++)
        nap();
    resume();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    const struct sigaction *next = &displaced[number];
    struct sigaction ours;
    raise_barrier();
    bool is_default = next->sa_handler == SIG_DFL;
    if (is_default) {
        sigaction(number, next, &ours);
        raise(number);
    } else if (next->sa_flags & SA_SIGINFO) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
    /* A signal that was raised again takes effect here, behind the barrier. */
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    if (is_default)
        sigaction(number, &ours, NULL);
    barriers--;
    errno = saved_errno;
}

static bool is_harmless(int number)
{
    return number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
}

void hold_guard_install(void)
{
    static bool guards_exit;
    if (installations++)
        return;
    if (!guards_exit)
        guards_exit = atexit(raise_barrier) == 0;
    alloc_set_failure_guard(raise_barrier);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction *old = &displaced[number];
        if (is_harmless(number) || sigaction(number, NULL, old) != 0 || old->sa_handler == SIG_IGN)
            continue;
        struct sigaction guard = *old;
        guard.sa_flags |= SA_SIGINFO | (old->sa_handler == SIG_DFL ? SA_RESTART : 0);
        guard.sa_sigaction = on_signal;
        sigaction(number, &guard, NULL);
    }
}

void hold_guard_remove(void)
{
    if (--installations)
        return;
    alloc_set_failure_guard(NULL);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_sigaction == on_signal)
            sigaction(number, &displaced[number], NULL);
    }
}

bool hold_begin(struct hold *hold, thread_act_t thread)
{
    /* A fault that is blocked would kill without a handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &hold->mask);

    holder = pthread_self();
    for (is_holding = true; barriers; is_holding = true) {
        is_holding = false;
        nap();
    }
    if (thread_suspend(thread) != KERN_SUCCESS) {
        hold_end(hold);
        return false;
    }
    suspended = thread;
    return true;
}

void hold_end(struct hold *hold)
{
    resume();
    is_holding = false;
    pthread_sigmask(SIG_SETMASK, &hold->mask, NULL);
}
