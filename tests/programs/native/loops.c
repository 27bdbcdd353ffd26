/*
 * Loops whose stalls are easily misjudged. The argument is one of:
 *   game     120 frames, of which a few are heavy and do not sleep; one of those also blocks for 150 ms
 *   server   takes requests from a pipe, and for each makes two long calls to a back end
 *   frames   a frame loop that makes such a call in every frame
 *   starved  a loop that shares its core with busy threads of a higher priority for a while
 *   spin     waits, while a later thread spins
 *   locks    holds up its loop with a lock for each line on stdin, until the next line
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa)) static

static pthread_mutex_t inventory = PTHREAD_MUTEX_INITIALIZER;
static int back_end[2], requests[2];
static volatile int is_busy = 1;

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void start_thread(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
}

SEPARATE void render(double milliseconds)
{
    for (double end = now_ms() + milliseconds; now_ms() < end;)
        for (volatile int i = 0; i < 5000; i++)
            ;
}

SEPARATE void autosave(void)
{
    usleep(150000);
}

SEPARATE void pace(void)
{
    usleep(15000);
}

SEPARATE void game(void)
{
    for (int frame = 0; frame < 120; frame++) {
        int is_heavy = frame >= 60 && frame < 72;
        render(is_heavy ? 18 : 5);
        if (frame == 65)
            autosave();
        if (!is_heavy)
            pace();
    }
}

static void *answer_slowly(void *unused)
{
    for (char byte; read(back_end[1], &byte, 1) == 1; (void)!write(back_end[1], &byte, 1))
        usleep(250000);
    return unused;
}

SEPARATE void await_reply(void)
{
    char byte = 0;
    (void)!write(back_end[0], &byte, 1);
    poll(&(struct pollfd){.fd = back_end[0], .events = POLLIN}, 1, -1);
    (void)!read(back_end[0], &byte, 1);
}

SEPARATE void handle(int calls)
{
    for (int i = 0; i < calls; i++) {
        await_reply();
        render(12);
    }
}

static void *send_requests(void *unused)
{
    for (char byte; read(requests[1], &byte, 1) == 1; (void)!write(requests[1], &byte, 1))
        usleep(60000);
    return unused;
}

SEPARATE void next_request(void)
{
    char byte = 0;
    (void)!write(requests[0], &byte, 1);
    (void)!read(requests[0], &byte, 1);
}

static void *hog(void *unused)
{
    while (is_busy)
        ;
    return unused;
}

static void *crowd_out(void *unused)
{
    usleep(700000);
    start_thread(hog);
    start_thread(hog);
    usleep(700000);
    is_busy = 0;
    return unused;
}

static void starved(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    start_thread(crowd_out);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    for (int after = 0; after < 10; after += !is_busy) {
        pace();
        for (volatile int i = 0; i < 2000000; i++)
            ;
    }
}

SEPARATE void count_stock(void)
{
    (void)!write(requests[1], "", 1);
    getchar();
}

static void *hold_on_request(void *unused)
{
    while (getchar() != EOF) {
        pthread_mutex_lock(&inventory);
        count_stock();
        pthread_mutex_unlock(&inventory);
    }
    _exit(0);
    return unused;
}

SEPARATE void sell(void)
{
    char byte;
    (void)!read(requests[0], &byte, 1);
    pthread_mutex_lock(&inventory);
    pthread_mutex_unlock(&inventory);
}

int main(int count, char **arguments)
{
    if (count != 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, back_end) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, requests))
        return 1;
    start_thread(answer_slowly);
    puts("ready");
    fflush(stdout);
    if (strcmp(arguments[1], "game") == 0) {
        game();
    } else if (strcmp(arguments[1], "starved") == 0) {
        starved();
    } else if (strcmp(arguments[1], "spin") == 0) {
        start_thread(hog);
        pause();
    } else if (strcmp(arguments[1], "locks") == 0) {
        start_thread(hold_on_request);
        for (;;)
            if (poll(&(struct pollfd){.fd = requests[0], .events = POLLIN}, 1, -1) > 0)
                sell();
    } else {
        int is_server = strcmp(arguments[1], "server") == 0;
        start_thread(send_requests);
        for (int turn = 0; turn < (is_server ? 4 : 8); turn++) {
            (is_server ? next_request : pace)();
            handle(is_server ? 2 : 1);
        }
        (is_server ? next_request : pace)();
    }
    return 0;
}
