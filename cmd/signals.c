#include "cmd/signals.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/util.h"
#include "cmd/terminal/terminal.h"
#include "target/target.h"

/* Time for a command that got the same signal as we did to end. */
#define GRACE_TIME SECOND
#define CHECK_INTERVAL (10 * MILLISECOND)

static volatile sig_atomic_t stop_requested, is_told_to_leave;

static void on_stop_request(int number, siginfo_t *signal, void *unused)
{
    (void)unused;
    stop_requested = true;
    /* The terminal sends Ctrl-C to the command too, which may have its own use for it. */
    if (number != SIGINT || !target_signal_is_from_terminal(signal))
        is_told_to_leave = true;
}

void signals_catch_stop_requests(void)
{
    /* Any of these would otherwise end us, and lose the profile. */
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction old;
        /* Under nohup a hangup is no request, nor is another such signal that was being ignored. */
        if (numbers[i] != SIGINT && numbers[i] != SIGTERM && sigaction(numbers[i], NULL, &old) == 0 &&
            old.sa_handler == SIG_IGN)
            continue;
        sigaction(numbers[i],
                  &(struct sigaction){.sa_sigaction = on_stop_request, .sa_flags = SA_SIGINFO | SA_RESTART},
                  NULL);
    }
}

bool signals_stop_requested(void)
{
    return stop_requested;
}

int signals_wait_for_command(int pid, bool quiet)
{
    uint64_t start = clock_now(), leave_time = UINT64_MAX;
    bool has_explained = quiet;
    int status = 0;
    for (uint64_t now = start; waitpid(pid, &status, WNOHANG) == 0; now = clock_now()) {
        if (is_told_to_leave && leave_time == UINT64_MAX)
            leave_time = now + GRACE_TIME;
        if (now >= leave_time) {
            if (!quiet)
                terminal_say("the command runs on, as PID %d", pid);
            return 0;
        }
        if (!has_explained && !is_told_to_leave && now > start + GRACE_TIME / 4) {
            terminal_say("sampling is over; waiting for the command (PID %d) to end", pid);
            has_explained = true;
        }
        sleep_for(MIN(CHECK_INTERVAL, (now - start) / 2 + 100 * MICROSECOND));
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
