/* Threads that wait in known places. A line on stdin makes one of them crash. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "common.h"

static pthread_barrier_t started;

FRAME void wait_deep(int depth)
{
    if (depth)
        wait_deep(depth - 1);
    else
        poll(NULL, 0, -1);
    STAY();
}

static void wait_in_handler(int number)
{
    wait_deep(number > 0);
    STAY();
}

FRAME void fault(volatile int *pointer)
{
    *pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void *run_deep(void *unused)
{
    pthread_barrier_wait(&started);
    wait_deep(5000);
    return unused;
}

static void *run_handler(void *unused)
{
    static char room[64 * 1024];
    CHECK(sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    pthread_barrier_wait(&started);
    raise(SIGUSR1);
    return unused;
}

static void *run_crash(void *unused)
{
    char byte;
    pthread_barrier_wait(&started);
    if (read(STDIN_FILENO, &byte, 1) == 1)
        fault(unused);
    wait_deep(0);
    return unused;
}

int main(void)
{
    void *(*const routines[])(void *) = {run_deep, run_handler, run_crash};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 * 1024);
    pthread_barrier_init(&started, NULL, COUNT(routines) + 1);
    for (size_t i = 0; i < COUNT(routines); i++)
        CHECK(pthread_create(&thread, &attributes, routines[i], NULL) == 0);
    pthread_barrier_wait(&started);
    say_ready();
    wait_deep(1);
    return 0;
}
