/*
 * fragile KIND: until its input ends, works for a moment and then makes a call whose result is fixed.
 * Prints the number of calls, of short results, and of wrong errors; and the longest call in milliseconds.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

enum { LARGE = 1 << 20, HALF = 4, FIBER_STACK = 64 * 1024 };

static atomic_bool is_over;
static long calls, short_results, wrong_errors;
static double longest;
static int ends[2];
static char buffer[LARGE];
static sem_t half_sent;

FRAME static int work(void)
{
    turn(100000);
    return !is_over;
}

static long note(long result, long whole)
{
    calls++;
    short_results += result >= 0 && result != whole;
    wrong_errors += result < 0;
    return result;
}

static void start(void *(*function)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
}

static void *send_second_halves(void *unused)
{
    while (sem_wait(&half_sent) == 0 && usleep(200) == 0 && write(ends[1], buffer, HALF) == HALF) {
    }
    return unused;
}

static void *drain(void *unused)
{
    static char sink[1 << 16];
    while (read(ends[1], sink, sizeof sink) > 0) {
    }
    return unused;
}

static int send_first_half(void)
{
    CHECK(write(ends[1], buffer, HALF) == HALF);
    sem_post(&half_sent);
    return work();
}

/* After a short result, the rest must come with no stray error. */
static void read_the_rest(void)
{
    while (read(ends[0], buffer, HALF) < 0)
        wrong_errors++;
}

static void receive_batches(void)
{
    struct iovec piece = {.iov_base = buffer, .iov_len = HALF};
    struct mmsghdr batch[2] = {{.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}}};
    batch[1] = batch[0];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    start(send_second_halves);
    while (send_first_half())
        if (note(recvmmsg(ends[0], batch, 2, 0, NULL), 2) == 1)
            read_the_rest();
}

static void send_batches(void)
{
    struct iovec piece = {.iov_base = buffer, .iov_len = 60000};
    struct mmsghdr batch[8];
    for (size_t i = 0; i < COUNT(batch); i++)
        batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    start(drain);
    while (work())
        note(sendmmsg(ends[0], batch, COUNT(batch), 0), COUNT(batch));
}

static void read_both_halves(void)
{
    start(send_second_halves);
    while (send_first_half())
        if (note(read(ends[0], buffer, 2L * HALF), 2L * HALF) == HALF)
            read_the_rest();
}

static void low_water(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){2 * HALF}, sizeof(int)) == 0);
    read_both_halves();
}

static void terminal(void)
{
    struct termios settings;
    CHECK(openpty(&ends[1], &ends[0], NULL, NULL, NULL) == 0 && tcgetattr(ends[0], &settings) == 0);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 2 * HALF;
    CHECK(tcsetattr(ends[0], TCSANOW, &settings) == 0);
    read_both_halves();
}

static void events(void)
{
    aio_context_t context = 0;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(syscall(SYS_io_setup, 8, &context) == 0 && pipe(ends) == 0);
    struct iocb ready = {.aio_fildes = ends[1], .aio_lio_opcode = IOCB_CMD_POLL, .aio_buf = POLLOUT};
    struct iocb late = {.aio_fildes = timer, .aio_lio_opcode = IOCB_CMD_POLL, .aio_buf = POLLIN};
    struct io_event results[2];
    while (work()) {
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 200000}, NULL);
        syscall(SYS_io_submit, context, 2, (struct iocb *[]){&ready, &late});
        if (note(syscall(SYS_io_getevents, context, 2, 2, results, NULL), 2) == 1)
            syscall(SYS_io_getevents, context, 1, 1, results, NULL);
    }
}

static void copy_files(long size)
{
    int from = memfd_create("from", 0), to = memfd_create("to", 0);
    CHECK(write(from, buffer, size) == size);
    while (work()) {
        lseek(to, 0, SEEK_SET);
        note(size == LARGE ? copy_file_range(from, &(off_t){0}, to, NULL, LARGE, 0)
                           : sendfile(to, from, &(off_t){0}, LARGE),
             size);
    }
}

static void file_range(void)
{
    copy_files(LARGE);
}

/* Every result is less than was asked for, and none for a stop. */
static void end_of_file(void)
{
    copy_files(1000);
}

/* To a listener of its own, whose queue is full. */
static void connects(void)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    CHECK(bind(listener, any, size) == 0 && listen(listener, 0) == 0 &&
          getsockname(listener, any, &size) == 0);
    CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), any, size) == 0);
    poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1);
    while (work()) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 1000}, sizeof(struct timeval));
        turn(1000000);
        note(connect(fd, any, size) < 0 && errno == EINPROGRESS ? 0 : -1, 0);
        close(fd);
    }
}

static void *keep_sending(void *unused)
{
    for (int i = 0; write(ends[0], buffer, 1) == 1; i++)
        if (i % 16 == 0)
            usleep(50);
    return unused;
}

/* The kernel wakes the reader, within its call, whenever the sender's queue gets room. */
static void timeouts(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 100000},
               sizeof(struct timeval));
    start(keep_sending);
    start(drain);
    while (!is_over) {
        char byte;
        double began = seconds(CLOCK_MONOTONIC);
        note(read(ends[0], &byte, 1) < 0 && errno == EAGAIN ? 0 : -1, 0);
        if (seconds(CLOCK_MONOTONIC) - began > longest)
            longest = seconds(CLOCK_MONOTONIC) - began;
    }
}

static void fiber(void)
{
    struct uffd_msg fault;
    for (; work(); calls++)
        wrong_errors += read(ends[0], &fault, sizeof fault) > 0;
}

/* The fiber's stack lies just below pages that it never touches, and whose faults only it would serve. */
static void userfault(void)
{
    static ucontext_t outer, inner;
    char *pages = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {
        .range = {.start = (unsigned long)pages + FIBER_STACK, .len = LARGE - FIBER_STACK},
        .mode = UFFDIO_REGISTER_MODE_MISSING};
    ends[0] = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
    CHECK(ioctl(ends[0], UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(ends[0], UFFDIO_REGISTER, &range) == 0 && getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = pages, .ss_size = FIBER_STACK};
    inner.uc_link = &outer;
    makecontext(&inner, fiber, 0);
    swapcontext(&outer, &inner);
}

static void *await_end_of_input(void *unused)
{
    say_ready();
    while (getchar() != EOF) {
    }
    is_over = 1;
    return unused;
}

int main(int count, char **words)
{
#define KIND(function) \
    { \
        .name = #function, .run = (function) \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {KIND(receive_batches), KIND(send_batches), KIND(low_water), KIND(terminal), KIND(events),
                 KIND(file_range),      KIND(end_of_file),  KIND(connects),  KIND(timeouts), KIND(userfault)};
    CHECK(count == 2);
    sem_init(&half_sent, 0, 0);
    start(await_end_of_input);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (strcmp(words[1], kinds[i].name) == 0)
            kinds[i].run();
    printf("%ld %ld %ld %.0f\n", calls, short_results, wrong_errors, longest * 1000);
    return 0;
}
