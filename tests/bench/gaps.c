/*
 * gaps DEPTH SLEEPERS: reads its clock in a tight loop under that many frames. Fifty times a second it prints
 * the share of the time that went missing between two reads, which is what a profiler took from it.
 */
#include <pthread.h>
#include <unistd.h>

#include "../programs/native/common.h"

#define SHORTEST_GAP 0.5e-6
#define WINDOW 0.02
#ifndef LOCALS
#define LOCALS 200
#endif

FRAME static void watch_the_clock(void)
{
    do {
        double start = seconds(CLOCK_MONOTONIC), last = start, missing = 0;
        while (last < start + WINDOW) {
            double now = seconds(CLOCK_MONOTONIC);
            missing += now - last > SHORTEST_GAP ? now - last : 0;
            last = now;
        }
        printf("%f %f\n", start, missing / (last - start));
    } while (fflush(stdout) == 0);
}

FRAME static void descend(long left)
{
    volatile char locals[LOCALS];
    locals[0] = 0;
    if (left)
        descend(left - 1);
    else
        watch_the_clock();
    locals[1] = locals[0];
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    pthread_t thread;
    for (long left = strtol(words[2], NULL, 10); left > 0; left--)
        CHECK(pthread_create(&thread, NULL, sleep_for_good, NULL) == 0);
    descend(strtol(words[1], NULL, 10));
    return 0;
}
