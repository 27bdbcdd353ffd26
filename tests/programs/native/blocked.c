/*
 * blocked SECONDS: blocks one thread in each call that a stop can disturb, and reports any that returned
 * wrongly or early. A thread is named for its call.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/time_types.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static struct timespec limit;
static struct timeval socket_limit;
static int limit_ms;
static char payload[4 << 20];
static pthread_barrier_t start_line;

static __thread double elapsed;

#define MEASURED(call) \
    ({ \
        pthread_barrier_wait(&start_line); \
        double time_before = seconds(CLOCK_MONOTONIC); \
        long result_ = (call); \
        int error_ = errno; \
        elapsed = seconds(CLOCK_MONOTONIC) - time_before; \
        errno = error_; \
        result_; \
    })
#define FAILS_WITH(number, call) (MEASURED(call) == -1 && errno == (number))

struct later {
    void (*action)(int);
    int argument;
};

static void *act_later(void *context)
{
    struct later *later = context;
    pthread_setname_np(pthread_self(), "helper");
    pthread_barrier_wait(&start_line);
    nanosleep(&limit, NULL);
    later->action(later->argument);
    free(later);
    return NULL;
}

enum { HELPERS = 6 };

static void after_the_limit(void (*action)(int), int argument)
{
    pthread_t thread;
    struct later *later = malloc(sizeof *later);
    *later = (struct later){action, argument};
    pthread_create(&thread, NULL, act_later, later);
}

static int timed_socket(int option)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    setsockopt(pair[0], SOL_SOCKET, option, &socket_limit, sizeof socket_limit);
    while (option == SO_SNDTIMEO && send(pair[0], payload, 4096, MSG_DONTWAIT) > 0) {
    }
    return pair[0];
}

static int listener(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &socket_limit, sizeof socket_limit);
    CHECK(bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0 && listen(fd, 0) == 0);
    return fd;
}

#define CASE(name) FRAME static int in_##name(void)
#define ONE_BYTE_MESSAGE \
    { \
        .msg_iov = &(struct iovec){payload, 1}, .msg_iovlen = 1 \
    }

CASE(nanosleep)
{
    return MEASURED(nanosleep(&limit, NULL)) == 0;
}
CASE(poll)
{
    return MEASURED(poll(NULL, 0, limit_ms)) == 0;
}
CASE(select)
{
    return MEASURED(pselect(0, NULL, NULL, NULL, &limit, NULL)) == 0;
}
CASE(futex)
{
    return FAILS_WITH(ETIMEDOUT, syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &limit));
}
CASE(epoll_wait)
{
    return MEASURED(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, limit_ms)) == 0;
}
CASE(epoll_pwait)
{
    return MEASURED(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, limit_ms, NULL)) == 0;
}
CASE(sigtimedwait)
{
    return FAILS_WITH(EAGAIN, sigtimedwait(&(sigset_t){0}, NULL, &limit));
}

CASE(read)
{
    int fd = timed_socket(SO_RCVTIMEO);
    return FAILS_WITH(EAGAIN, read(fd, payload, 1));
}

CASE(recv)
{
    int fd = timed_socket(SO_RCVTIMEO);
    return FAILS_WITH(EAGAIN, recv(fd, payload, 1, 0));
}

CASE(recvmsg)
{
    int fd = timed_socket(SO_RCVTIMEO);
    struct msghdr message = ONE_BYTE_MESSAGE;
    return FAILS_WITH(EAGAIN, recvmsg(fd, &message, 0));
}

CASE(recvmmsg)
{
    int fd = timed_socket(SO_RCVTIMEO);
    struct mmsghdr message = {ONE_BYTE_MESSAGE};
    return FAILS_WITH(EAGAIN, recvmmsg(fd, &message, 1, 0, NULL));
}

CASE(send)
{
    int fd = timed_socket(SO_SNDTIMEO);
    return FAILS_WITH(EAGAIN, send(fd, payload, 1, 0));
}

CASE(sendmsg)
{
    int fd = timed_socket(SO_SNDTIMEO);
    struct msghdr message = ONE_BYTE_MESSAGE;
    return FAILS_WITH(EAGAIN, sendmsg(fd, &message, 0));
}

CASE(accept)
{
    int fd = listener();
    return FAILS_WITH(EAGAIN, accept(fd, NULL, NULL));
}

CASE(connect)
{
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    getsockname(listener(), (struct sockaddr *)&address, &size);
    while (connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), (struct sockaddr *)&address, size) == 0) {
    }
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &socket_limit, sizeof socket_limit);
    return FAILS_WITH(EAGAIN, connect(fd, (struct sockaddr *)&address, size));
}

CASE(semtimedop)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    int is_right = FAILS_WITH(EAGAIN, semtimedop(id, &(struct sembuf){.sem_op = -1}, 1, &limit));
    return semctl(id, 0, IPC_RMID) == 0 && is_right;
}

static void remove_semaphore(int id)
{
    semctl(id, 0, IPC_RMID);
}

CASE(semop)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    after_the_limit(remove_semaphore, id);
    return FAILS_WITH(EIDRM, semop(id, &(struct sembuf){.sem_op = -1}, 1));
}

static void remove_queue(int id)
{
    msgctl(id, IPC_RMID, NULL);
}

CASE(msgrcv)
{
    int id = msgget(IPC_PRIVATE, 0600);
    after_the_limit(remove_queue, id);
    return FAILS_WITH(EIDRM, msgrcv(id, payload, 1, 0, 0));
}

static void send_signal(int tid)
{
    syscall(SYS_tgkill, getpid(), tid, SIGUSR2);
}

CASE(sigwaitinfo)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    after_the_limit(send_signal, gettid());
    return MEASURED(sigwaitinfo(&set, NULL)) == SIGUSR2;
}

static void remove_watch(int fd)
{
    inotify_rm_watch(fd, 1);
}

CASE(inotify)
{
    int fd = inotify_init();
    CHECK(inotify_add_watch(fd, "/", IN_DELETE_SELF) == 1);
    after_the_limit(remove_watch, fd);
    return MEASURED(read(fd, payload, 4096)) > 0;
}

static void drain(int fd)
{
    static __thread char sink[1 << 16];
    while (read(fd, sink, sizeof sink) > 0) {
    }
}

CASE(large_write)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    after_the_limit(drain, ends[0]);
    return MEASURED(write(ends[1], payload, sizeof payload)) == sizeof payload;
}

static void send_rest(int fd)
{
    send(fd, payload, 1, 0);
}

CASE(recv_all)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    send_rest(pair[1]);
    after_the_limit(send_rest, pair[1]);
    return MEASURED(recv(pair[0], payload, 2, MSG_WAITALL)) == 2;
}

CASE(io_getevents)
{
    unsigned long context = 0;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    return MEASURED(syscall(SYS_io_getevents, context, 1, 1, payload, &limit)) == 0;
}

CASE(io_uring)
{
    long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct __kernel_timespec timeout = {limit.tv_sec, limit.tv_nsec};
    struct io_uring_getevents_arg argument = {.ts = (unsigned long)&timeout};
    return FAILS_WITH(ETIME,
                      syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                              &argument, sizeof argument));
}

/* The parent waits in state D, with its return address in a register. */
FRAME static long wait_for_vfork_child(void)
{
    pid_t child = vfork(); /* NOLINT */
    if (child == 0) {
        syscall(SYS_nanosleep, &limit, NULL); /* NOLINT */
        _exit(0);
    }
    return child;
}

CASE(vfork)
{
    long child = MEASURED(wait_for_vfork_child());
    return waitpid((pid_t)child, NULL, 0) == child;
}

/* No register that /proc shows leads out of this frame. */
CASE(variable_frame)
{
    struct epoll_event *events = alloca((size_t)limit_ms % 7 * 16 + 3000);
    return MEASURED(epoll_wait(epoll_create1(0), events, 1, limit_ms)) == 0;
}

static struct check {
    const char *name;
    int (*run)(void);
    pthread_t thread;
    int is_right;
} checks[] = {
// clang-format off
#define ROW(name) {#name, in_##name}
    ROW(nanosleep), ROW(poll), ROW(select), ROW(futex), ROW(epoll_wait), ROW(epoll_pwait), ROW(sigtimedwait),
    ROW(read), ROW(recv), ROW(recvmsg), ROW(recvmmsg), ROW(send), ROW(sendmsg), ROW(accept), ROW(connect),
    ROW(semtimedop), ROW(semop), ROW(msgrcv), ROW(sigwaitinfo), ROW(inotify), ROW(large_write), ROW(recv_all),
    ROW(io_getevents), ROW(io_uring), ROW(vfork), ROW(variable_frame),
    // clang-format on
};

FRAME static void *run_check(void *context)
{
    struct check *check = context;
    pthread_setname_np(pthread_self(), check->name);
    int has_right_result = check->run();
    check->is_right = has_right_result && elapsed > limit_ms / 2000.0;
    if (!check->is_right)
        printf("DISTURBED %s: result %d, %.3f s\n", check->name, has_right_result, elapsed);
    return NULL;
}

int main(int count, char **words)
{
    CHECK(count == 2);
    limit_ms = (int)(strtod(words[1], NULL) * 1000);
    limit = (struct timespec){limit_ms / 1000, limit_ms % 1000 * 1000000L};
    socket_limit = (struct timeval){limit.tv_sec, limit.tv_nsec / 1000};
    pthread_barrier_init(&start_line, NULL, COUNT(checks) + HELPERS + 1);
    for (size_t i = 0; i < COUNT(checks); i++)
        pthread_create(&checks[i].thread, NULL, run_check, &checks[i]);
    pthread_barrier_wait(&start_line);
    say_ready();
    int disturbed = 0;
    for (size_t i = 0; i < COUNT(checks); i++) {
        pthread_join(checks[i].thread, NULL);
        disturbed += !checks[i].is_right;
    }
    return disturbed;
}
