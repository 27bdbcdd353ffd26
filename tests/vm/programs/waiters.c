/*
 * One thread for each call that a stop can disturb. Prints "ready", and at SIGTERM how often each went wrong.
 *   waiters idle    they block for good
 *   waiters busy    they go in and out of their calls, so that stops meet them on the way in
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static bool is_busy;
static struct timespec limit = {.tv_sec = 3600};
static int poller, sockets[2], pipe_ends[2], semaphore;
static atomic_int signals_seen;

FUNCTION bool in_nanosleep(void)
{
    return nanosleep(&limit, NULL) == 0 && is_busy;
}

FUNCTION bool in_poll(void)
{
    return poll(NULL, 0, is_busy ? 1 : -1) == 0 && is_busy;
}

FUNCTION bool in_epoll_wait(void)
{
    struct epoll_event event;
    return epoll_wait(poller, &event, 1, is_busy ? 1 : -1) == 0 && is_busy;
}

FUNCTION bool in_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    return sigtimedwait(&set, NULL, &limit) < 0 && errno == EAGAIN && is_busy;
}

FUNCTION bool in_recv(void)
{
    char byte;
    return recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN && is_busy;
}

FUNCTION bool in_semtimedop(void)
{
    struct sembuf down = {.sem_op = -1};
    return semtimedop(semaphore, &down, 1, &limit) < 0 && errno == EAGAIN && is_busy;
}

FUNCTION bool in_write(void)
{
    static char payload[1 << 20];
    return write(pipe_ends[1], payload, sizeof payload) == sizeof payload;
}

static void on_signal(int number)
{
    signals_seen += number == SIGUSR1;
}

/* Here EINTR is the program's own: one that is swallowed leaves it waiting out the time limit. */
FUNCTION bool in_epoll_pwait(void)
{
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGUSR1);
    struct epoll_event event;
    int before = signals_seen;
    return epoll_pwait(poller, &event, 1, is_busy ? 3000 : -1, &set) < 0 && errno == EINTR &&
           signals_seen == before + 1;
}

static struct waiter {
    const char *name;
    bool (*wait)(void);
    atomic_int calls, failures;
    pthread_t thread;
} waiters[] = {
    {"epoll_pwait", in_epoll_pwait},
    {"nanosleep", in_nanosleep},
    {"poll", in_poll},
    {"epoll_wait", in_epoll_wait},
    {"sigtimedwait", in_sigtimedwait},
    {"recv", in_recv},
    {"semtimedop", in_semtimedop},
    {"write", in_write},
};

FUNCTION void *keep_waiting(void *argument)
{
    struct waiter *waiter = argument;
    pthread_setname_np(pthread_self(), waiter->name);
    for (;; waiter->calls++)
        waiter->failures += !waiter->wait();
    return NULL;
}

/* Wakes the first waiter, once for each of its calls, until SIGTERM comes. */
static void send_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    for (int sent = 0; sigtimedwait(&set, NULL, &limit) != SIGTERM;)
        if (is_busy && sent == waiters[0].calls && pthread_kill(waiters[0].thread, SIGUSR1) == 0)
            sent++;
}

int main(int argc, char **argv)
{
    is_busy = argc > 1 && strcmp(argv[1], "busy") == 0;
    if (is_busy)
        limit = (struct timespec){.tv_nsec = 1000000};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    struct timeval socket_limit = {limit.tv_sec, limit.tv_nsec / 1000};
    poller = epoll_create1(0);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    if (poller < 0 || semaphore < 0 || pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) ||
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &socket_limit, sizeof socket_limit))
        return 2;

    /* A stop that meets a write on its way in may cut it short, as any signal may. */
    size_t count = sizeof waiters / sizeof *waiters - is_busy;
    for (size_t i = 0; i < count; i++)
        pthread_create(&waiters[i].thread, NULL, keep_waiting, &waiters[i]);
    puts("ready");
    fflush(stdout);
    send_signals();
    for (size_t i = 0; i < count; i++)
        printf("%s %d %d\n", waiters[i].name, waiters[i].calls, waiters[i].failures);
    fflush(stdout);
    _exit(semctl(semaphore, 0, IPC_RMID));
}
