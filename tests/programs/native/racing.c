/*
 * racing KIND: until its input ends, does something thousands of times a second that a stop could disturb.
 * Prints how often it did it and how often it was disturbed.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/time_types.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

static atomic_bool is_over;
static atomic_long rounds, disturbances;
static int ends[2];

static void expect(int is_right)
{
    rounds++;
    disturbances += !is_right;
}

static void *answer(void *unused)
{
    char byte;
    while (recv(ends[1], &byte, 1, 0) == 1 || (disturbances++, errno == EINTR))
        expect(send(ends[1], &byte, 1, 0) == 1);
    return unused;
}

static void *short_waits(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
    struct timespec brief = {.tv_nsec = 20000};
    struct __kernel_timespec ring_brief = {.tv_nsec = 20000};
    struct io_uring_getevents_arg argument = {.ts = (unsigned long)&ring_brief};
    struct epoll_event event;
    int poller = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600);
    long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    char byte = 0;
    while (!is_over) {
        expect(epoll_pwait2(poller, &event, 1, &brief, NULL) == 0);
        expect(sigtimedwait(&(sigset_t){0}, NULL, &brief) < 0 && errno == EAGAIN);
        expect(semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &brief) < 0 && errno == EAGAIN);
        expect(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                       &argument, sizeof argument) < 0 &&
               errno == ETIME);
        expect(nanosleep(&brief, NULL) == 0);
        expect(send(ends[0], &byte, 1, 0) == 1 && recv(ends[0], &byte, 1, 0) == 1);
        /* An ignored signal reaches only a traced thread. */
        kill(getpid(), SIGWINCH);
        turn(50000);
    }
    semctl(semaphore, 0, IPC_RMID);
    return unused;
}

static void *drain(void *unused)
{
    static char sink[1 << 16];
    while (read(ends[0], sink, sizeof sink) > 0) {
    }
    return unused;
}

static void *large_writes(void *unused)
{
    static char payload[1 << 20];
    while (!is_over) {
        expect(write(ends[1], payload, sizeof payload) == sizeof payload);
        turn(200000);
    }
    return unused;
}

static atomic_long received;
static pthread_t receiver;

static void on_signal(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)context;
    expect(signal->si_value.sival_int == received++);
}

static void *receive_signals(void *unused)
{
    for (;;)
        turn(1000);
    return unused;
}

static void *send_signals(void *unused)
{
    int sent = 0;
    while (!is_over) {
        if (sent - received < 50)
            sent += pthread_sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = sent}) == 0;
        else
            usleep(50);
    }
    for (int waits = 0; received < sent && waits < 10000; waits++)
        usleep(1000);
    expect(received == sent);
    return unused;
}

static void *spin(void *unused)
{
    for (; !is_over; rounds++)
        turn(1000);
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 2);
    pthread_t worker, helper;
    if (strcmp(words[1], "waits") == 0) {
        struct timeval patience = {.tv_sec = 100};
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        for (int i = 0; i < 2; i++)
            setsockopt(ends[i], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        pthread_create(&helper, NULL, answer, NULL);
        pthread_create(&worker, NULL, short_waits, NULL);
    } else if (strcmp(words[1], "writes") == 0) {
        CHECK(pipe(ends) == 0);
        pthread_create(&helper, NULL, drain, NULL);
        pthread_create(&worker, NULL, large_writes, NULL);
    } else if (strcmp(words[1], "signals") == 0) {
        sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
        pthread_create(&receiver, NULL, receive_signals, NULL);
        pthread_create(&worker, NULL, send_signals, NULL);
    } else {
        pthread_create(&worker, NULL, spin, NULL);
    }
    say_ready();
    while (getchar() != EOF) {
        printf("%ld\n", (long)rounds);
        fflush(stdout);
    }
    is_over = 1;
    pthread_join(worker, NULL);
    printf("%ld %ld\n", (long)rounds, (long)disturbances);
    return 0;
}
