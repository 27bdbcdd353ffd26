/*
 * An event loop that freezes once for each argument: cpu, lock, sleep, io, library-load, other, tangle or
 * forever. Prints "CAUSE START_MS DURATION_MS" after each. $SLOW_LIBRARY is freezes_library.c, built. With
 * "wait" as an argument, it idles until a line comes on stdin.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa)) static

enum { FREEZE_MS = 400, QUIET_MS = 250 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2];

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void spin(double milliseconds)
{
    for (double end = now_ms() + milliseconds; now_ms() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}

SEPARATE void *hold_the_lock(void *unused)
{
    pthread_mutex_lock(&mutex);
    (void)!write(pipe_ends[1], "", 1);
    spin(FREEZE_MS);
    pthread_mutex_unlock(&mutex);
    return unused;
}

SEPARATE void *write_slowly(void *unused)
{
    for (int i = 0; i < 20; i++) {
        usleep(FREEZE_MS * 1000 / 20);
        (void)!write(pipe_ends[1], "", 1);
    }
    return unused;
}

static void start_thread(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_detach(thread);
}

SEPARATE void freeze_cpu(void)
{
    spin(FREEZE_MS);
}

/* Two call sites at each level, so that no two samples share much of a stack. */
SEPARATE void descend(int depth, unsigned choices)
{
    if (!depth) {
        spin(1);
    } else if (choices >> 16 & 1) {
        descend(depth - 1, choices * 1103515245 + 12345);
        __asm__ volatile("nop");
    } else {
        descend(depth - 1, choices * 1103515245 + 12345);
    }
}

SEPARATE void freeze_tangle(void)
{
    static unsigned seed;
    for (double end = now_ms() + FREEZE_MS; now_ms() < end;)
        descend(3000, seed++);
}

SEPARATE void freeze_lock(void)
{
    char byte;
    start_thread(hold_the_lock);
    (void)!read(pipe_ends[0], &byte, 1);
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

SEPARATE void freeze_sleep(void)
{
    usleep(FREEZE_MS * 1000);
}

/* Many short waits, so this one is returned to more often than the idle wait. */
SEPARATE void freeze_io(void)
{
    char byte;
    start_thread(write_slowly);
    for (int i = 0; i < 20 && read(pipe_ends[0], &byte, 1) == 1; i++)
        spin(3);
}

SEPARATE void freeze_library_load(void)
{
    const char *path = getenv("SLOW_LIBRARY");
    if (!path || !dlopen(path, RTLD_NOW))
        abort();
}

SEPARATE void freeze_other(void)
{
    pid_t child = fork();
    if (child == 0) {
        usleep(FREEZE_MS * 1000);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

SEPARATE void freeze_forever(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

SEPARATE int wait_for_events(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 20);
}

static const struct {
    const char *name;
    void (*run)(void);
} freezes[] = {{"cpu", freeze_cpu},     {"tangle", freeze_tangle},  {"lock", freeze_lock},
               {"sleep", freeze_sleep}, {"io", freeze_io},          {"library-load", freeze_library_load},
               {"other", freeze_other}, {"forever", freeze_forever}};

int main(int count, char **arguments)
{
    double began = now_ms();
    if (pipe(pipe_ends) != 0)
        return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int next = 1; next <= count; next++) {
        int fd = next < count && strcmp(arguments[next], "wait") == 0 ? STDIN_FILENO : -1;
        for (double end = now_ms() + QUIET_MS; !wait_for_events(fd) && (fd >= 0 || now_ms() < end);)
            spin(0.5);
        if (fd >= 0)
            getchar();
        for (size_t i = 0; next < count && i < sizeof freezes / sizeof *freezes; i++) {
            if (strcmp(arguments[next], freezes[i].name) != 0)
                continue;
            double start = now_ms();
            freezes[i].run();
            printf("%s %.1f %.1f\n", freezes[i].name, start - began, now_ms() - start);
        }
    }
    return 0;
}
