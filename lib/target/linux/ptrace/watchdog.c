#include "target/linux/ptrace/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"

#define LIMIT (50 * MILLISECOND)

struct watchdog {
    timer_t timer;
    bool is_started, has_timer, is_armed;
    sigset_t usual_mask;
    void (*volatile rescue)(void *context);
    void *volatile context;
};

static void on_continue(int number, siginfo_t *signal, void *unused)
{
    (void)number;
    (void)unused;
    int error = errno;
    struct watchdog *watchdog = signal->si_code == SI_TIMER ? signal->si_value.sival_ptr : NULL;
    if (watchdog && watchdog->rescue)
        watchdog->rescue(watchdog->context);
    errno = error;
}

struct watchdog *watchdog_create(void)
{
    return xcalloc(1, sizeof(struct watchdog));
}

void watchdog_destroy(struct watchdog *watchdog)
{
    watchdog_disarm(watchdog);
    if (watchdog->has_timer)
        timer_delete(watchdog->timer);
    free(watchdog);
}

static void start(struct watchdog *watchdog)
{
    sigaction(SIGCONT, &(struct sigaction){.sa_sigaction = on_continue, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGCONT, .sigev_value.sival_ptr = watchdog};
    /* Few C libraries name this field; it is the first after sigev_notify. */
    (&event.sigev_notify)[1] = (int)syscall(SYS_gettid);
    watchdog->has_timer = timer_create(CLOCK_MONOTONIC, &event, &watchdog->timer) == 0;
    watchdog->is_started = true;
}

static void set_timer(const struct watchdog *watchdog, uint64_t interval)
{
    if (watchdog->has_timer)
        timer_settime(watchdog->timer, 0, &(struct itimerspec){to_timespec(interval), to_timespec(interval)},
                      NULL);
}

void watchdog_arm(struct watchdog *watchdog)
{
    if (!watchdog->is_started)
        start(watchdog);
    if (!watchdog->is_armed) {
        sigset_t stops;
        sigemptyset(&stops);
        sigaddset(&stops, SIGTSTP);
        sigaddset(&stops, SIGTTIN);
        sigaddset(&stops, SIGTTOU);
        pthread_sigmask(SIG_BLOCK, &stops, &watchdog->usual_mask);
    }
    watchdog->is_armed = true;
    set_timer(watchdog, LIMIT);
}

void watchdog_disarm(struct watchdog *watchdog)
{
    if (!watchdog->is_armed)
        return;
    watchdog->is_armed = false;
    set_timer(watchdog, 0);
    pthread_sigmask(SIG_SETMASK, &watchdog->usual_mask, NULL);
}

void watchdog_set_rescue(struct watchdog *watchdog, void (*rescue)(void *context), void *context)
{
    watchdog->rescue = NULL;
    watchdog->context = context;
    watchdog->rescue = rescue;
}
