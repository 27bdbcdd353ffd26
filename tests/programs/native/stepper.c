/*
 * stepper THREAD STEPS: single-steps a thread, and leaves its process stopped; with -1, for ever. Each
 * processor takes timer interrupts at only some instructions; in a thread that is stepped, all are equally
 * likely to be sampled.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { STRETCH = 128 };

int main(int count, char **words)
{
    CHECK(count == 3);
    pid_t thread = (pid_t)strtol(words[1], NULL, 10);
    /* Taking turns on one core is several times quicker than waking another. */
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    CHECK(sched_setaffinity(0, sizeof core, &core) == 0 &&
          sched_setaffinity(thread, sizeof core, &core) == 0);
    /* The profiler may be holding it for a moment. */
    while (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        CHECK(errno == EPERM);
    CHECK(ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0);
    for (long left = strtol(words[2], NULL, 10);; left--) {
        int status;
        CHECK(waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status));
        long pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        if (!left)
            break;
        CHECK(ptrace(left % STRETCH ? PTRACE_SINGLESTEP : PTRACE_CONT, thread, NULL, pending) == 0);
        /* Steps are slow, so it runs freely now and then, to reach other code. */
        if (left % STRETCH == 0)
            CHECK(usleep(200) == 0 && ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0);
    }
    /* It may have saved the trap flag with its others, and would die of that with no tracer. */
    CHECK(kill(thread, SIGSTOP) == 0 && ptrace(PTRACE_DETACH, thread, NULL, NULL) == 0);
    return 0;
}
