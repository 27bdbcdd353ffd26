/*
 * shares KIND SECONDS [COUNT]: uses that much CPU time in ways that mislead a sampler, and prints by its own
 * clocks how much of it each of three functions had, and then the total of its whole tree, in microseconds.
 *   calls: a cheap system call after every few microseconds of work, in COUNT processes
 *   syncs: work, then a write and a wait for the disk, in COUNT processes
 *   faults: work, then page faults, then cheap calls
 *   naps: short bursts between sleeps, in COUNT processes
 *   depths: work under 2 MB of stack, and under none, by turns
 *   pool: COUNT threads that take turns
 *   threads, children: half of the work is done by ones that live for 2 ms
 *   programs: it runs /bin/true again and again
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { MAX_THREADS = 1000, FAULT_BYTES = 2 << 20 };

static const char *kind;
static double duration, turns_per_second;
static long count = 1;
static atomic_long *used; /* In nanoseconds; shared with children. */
static sem_t turns[MAX_THREADS], done;
static int file;

static int is(const char *name)
{
    return strcmp(kind, name) == 0;
}

INLINED double own_time(void)
{
    return seconds(CLOCK_THREAD_CPUTIME_ID);
}

#define TIMED(part, work) \
    do { \
        double start = own_time(); \
        work; \
        used[part] += (long)((own_time() - start) * 1e9); \
    } while (0)

FRAME static void spin(double time)
{
    turn((unsigned)(time * turns_per_second));
}

FRAME static void first(double time)
{
    TIMED(0, spin(time));
}

FRAME static void second(double time)
{
    TIMED(1, spin(time));
}

FRAME static void under_deep_stack(int left)
{
    volatile char locals[64 << 10];
    locals[0] = 0;
    if (left)
        under_deep_stack(left - 1);
    else
        first(0.001);
    locals[1] = locals[0];
}

FRAME static void second_syncs(void)
{
    TIMED(1, CHECK(pwrite(file, &duration, sizeof duration, 0) > 0 && fdatasync(file) == 0));
}

INLINED void touch_fresh_pages(char *pages)
{
    for (size_t at = 0; at < FAULT_BYTES; at += 4096)
        ((volatile char *)pages)[at] = 1;
}

FRAME static void second_faults(char *pages)
{
    TIMED(1, touch_fresh_pages(pages));
}

FRAME static void third_frees(char *pages)
{
    TIMED(2, madvise(pages, FAULT_BYTES, MADV_DONTNEED));
}

FRAME static void second_calls(int times)
{
    for (int i = 0; i < times; i++)
        getppid();
    STAY();
}

FRAME static void first_between_calls(void)
{
    spin(20e-6);
    STAY();
}

/* A clock cannot be read that often, so the calls are timed apart, and the work is the rest. */
static void work_and_call(void)
{
    double start = own_time();
    for (int i = 0; i < 500; i++) {
        first_between_calls();
        second_calls(1);
    }
    double middle = own_time();
    second_calls(125);
    double calls = own_time() - middle;
    used[0] += (long)((middle - start - 4 * calls) * 1e9);
    used[1] += (long)(5 * calls * 1e9);
}

static int is_over(void)
{
    return (double)(used[0] + used[1] + used[2]) >= duration * 1e9;
}

static void *take_turns(void *index)
{
    for (long i = (long)index;;) {
        sem_wait(&turns[i]);
        first(0.0007);
        second(0.0003);
        sem_post(is_over() ? &done : &turns[(i + 1) % count]);
    }
    return NULL;
}

static void *live_briefly(void *unused)
{
    first(0.002);
    return unused;
}

static void run_pool(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    sem_init(&done, 0, 0);
    for (long i = 0; i < count; i++) {
        sem_init(&turns[i], 0, 0);
        CHECK(pthread_create(&thread, &small, take_turns, (void *)i) == 0);
    }
    sem_post(&turns[0]);
    sem_wait(&done);
}

static void one_round(char *pages)
{
    pthread_t thread;
    pid_t child;
    if (is("calls")) {
        work_and_call();
    } else if (is("syncs")) {
        first(0.001);
        second_syncs();
    } else if (is("faults")) {
        first(0.0005);
        second_faults(pages);
        third_frees(pages);
    } else if (is("depths")) {
        under_deep_stack(32);
        second(0.003);
    } else if (is("naps")) {
        first(0.0002);
        usleep(100);
        second(0.0015);
        usleep(100);
    } else if (is("threads")) {
        CHECK(pthread_create(&thread, NULL, live_briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
        second(0.002);
    } else if (is("children")) {
        if (fork() == 0)
            _exit(live_briefly(NULL) != NULL);
        wait(NULL);
        second(0.002);
    } else {
        struct rusage usage;
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        CHECK(wait4(child, NULL, 0, &usage) == child);
        used[0] += (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    }
}

static long microseconds_of(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

int main(int word_count, char **words)
{
    CHECK(word_count >= 3);
    kind = words[1];
    duration = strtod(words[2], NULL);
    count = word_count > 3 ? strtol(words[3], NULL, 10) : 1;
    CHECK(count <= MAX_THREADS);
    used = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    double start = own_time();
    turns_per_second = 1e9;
    spin(0.005);
    turns_per_second *= 0.005 / (own_time() - start);

    int is_child = 0;
    for (long i = 1; i < count && !is_child && !is("pool"); i++)
        is_child = fork() == 0;
    char *pages = mmap(NULL, FAULT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, FAULT_BYTES, MADV_NOHUGEPAGE);
    file = open(".", O_TMPFILE | O_WRONLY, 0600);
    if (is("pool"))
        run_pool();
    while (!is_over())
        one_round(pages);
    while (wait(NULL) > 0) {
    }
    if (!is_child)
        fprintf(stderr, "used %ld %ld %ld of %ld\n", used[0] / 1000, used[1] / 1000, used[2] / 1000,
                microseconds_of(RUSAGE_SELF) + microseconds_of(RUSAGE_CHILDREN));
    return 0;
}
