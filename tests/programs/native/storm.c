/* storm KIND SECONDS: starts and ends threads, processes or programs as fast as it can. Exits with 42. */
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static const char *kind;
static char *program;
static double end;

static int is(const char *name)
{
    return strcmp(kind, name) == 0;
}

FRAME static void *brief_work(void *unused)
{
    turn(300000);
    return unused;
}

/* A parent that asks about stops too must hear only of the exit. */
static void expect_exit(pid_t child, int code)
{
    int status;
    CHECK(waitpid(child, &status, WUNTRACED | WCONTINUED) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}

static void *run_again(void *unused)
{
    char deadline[32];
    snprintf(deadline, sizeof deadline, "@%f", end);
    brief_work(NULL);
    if (is("exec_i386") && usleep(150) == 0 && usleep(150) == 0)
        execl("./i386", program, kind, deadline, NULL);
    execl(program, program, kind, deadline, NULL);
    return unused;
}

static void *churn(void *unused)
{
    while (seconds(CLOCK_MONOTONIC) < end || is("exec_from_thread")) {
        pthread_t thread;
        pid_t child;
        if (is("fork")) {
            if ((child = fork()) == 0)
                _exit(brief_work(NULL) ? 1 : 7);
            expect_exit(child, 7);
        } else if (is("vfork")) {
            if ((child = vfork()) == 0)          /* NOLINT */
                _exit(brief_work(NULL) ? 1 : 7); /* NOLINT */
            expect_exit(child, 7);
        } else if (is("spawn")) {
            CHECK(posix_spawn(&child, program, NULL, NULL, (char *[]){program, "none", "0", NULL}, environ) ==
                  0);
            expect_exit(child, 42);
        } else {
            pthread_create(&thread, NULL, brief_work, NULL);
            pthread_join(thread, NULL);
        }
        brief_work(NULL);
    }
    return unused;
}

FRAME static void *outlive_first_thread(void *unused)
{
    burn(end - seconds(CLOCK_MONOTONIC));
    exit(42);
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    program = words[0];
    kind = words[1];
    end = words[2][0] == '@' ? strtod(words[2] + 1, NULL) : seconds(CLOCK_MONOTONIC) + strtod(words[2], NULL);
    if (seconds(CLOCK_MONOTONIC) >= end)
        return 42;
    pthread_t thread;
    if (is("exec") || is("exec_i386"))
        run_again(NULL);
    if (is("first_thread_exits")) {
        pthread_create(&thread, NULL, outlive_first_thread, NULL);
        say_ready();
        pthread_exit(NULL);
    }
    pthread_create(&thread, NULL, is("exec_from_thread") ? run_again : churn, NULL);
    churn(NULL);
    pthread_join(thread, NULL);
    return 42;
}
