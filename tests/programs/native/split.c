/*
 * split MODE SECONDS THREADS: divides its time among functions, and prints the CPU time of each.
 * beat: 60/30/10 of every 10 ms of the wall clock.  kernel: 60% in system calls.
 * naps: short bursts between sleeps.  threads, children: the work is done by short-lived ones.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static const char *mode;
static double duration;
static atomic_long *used; /* In microseconds; shared with children. */

static int is(const char *name)
{
    return strcmp(mode, name) == 0;
}

INLINED void work(int part, double share, double beat_end)
{
    double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    if (is("beat")) {
        while ((double)((long)(seconds(CLOCK_MONOTONIC) * 1e6) % 10000) < beat_end * 1e4 &&
               (double)((long)(seconds(CLOCK_MONOTONIC) * 1e6) % 10000) >= (beat_end - share) * 1e4 - 1)
            turn(5000);
    } else if (is("kernel") && part == 0) {
        while (seconds(CLOCK_THREAD_CPUTIME_ID) < start + share / 100)
            munmap(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
                   1 << 20);
    } else {
        burn(share / (is("naps") ? 500 : 100));
    }
    used[part] += (long)((seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e6);
}

FRAME void sixty(void)
{
    work(0, 0.6, 0.6);
}

FRAME void thirty(void)
{
    work(1, 0.3, 0.9);
}

FRAME void ten(void)
{
    work(2, 0.1, 1.0);
}

FRAME static void *one_round(void *unused)
{
    sixty();
    thirty();
    ten();
    return unused;
}

static void *rounds(void *unused)
{
    while ((double)(used[0] + used[1] + used[2]) < duration * 1e6) {
        pthread_t thread;
        if (is("threads")) {
            pthread_create(&thread, NULL, one_round, NULL);
            pthread_join(thread, NULL);
        } else if (is("children")) {
            if (fork() == 0)
                _exit(one_round(NULL) != NULL);
            wait(NULL);
        } else {
            one_round(NULL);
        }
        if (is("naps"))
            usleep(2000);
    }
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 4);
    mode = words[1];
    duration = strtod(words[2], NULL);
    used = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_t threads[64];
    long thread_count = strtol(words[3], NULL, 10);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, rounds, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("used %ld %ld %ld\n", (long)used[0], (long)used[1], (long)used[2]);
    return 0;
}
