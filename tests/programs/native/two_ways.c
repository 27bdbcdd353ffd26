/*
 * two_ways deep|waits SECONDS: goes by turns down two chains of calls, whose parts must never be mixed.
 * deep: often, and seldom, to a leaf under 100 KB of frames that both share.
 * waits: threads wait in poll under one function and in a futex under another, in frames of variable size.
 */
#include <alloca.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "common.h"

FRAME static void often_leaf(void)
{
    turn(2000000);
}

FRAME static void seldom_leaf(void)
{
    turn(100000);
}

FRAME static void descend(int left, void (*leaf)(void))
{
    volatile char filler[20000];
    for (size_t at = 0; at < sizeof filler; at += 2000)
        filler[at] = 0;
    if (left)
        descend(left - 1, leaf);
    else
        leaf();
    filler[0] = 0;
}

FRAME static void often(void)
{
    descend(4, often_leaf);
    STAY();
}

FRAME static void seldom(void)
{
    descend(4, seldom_leaf);
    STAY();
}

FRAME static void in_poll(size_t size)
{
    poll(alloca(size), 0, 3);
    STAY();
}

FRAME static void in_futex(size_t size)
{
    sem_t *semaphore = alloca(size);
    struct timespec end;
    sem_init(semaphore, 0, 0);
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += end.tv_nsec < 998000000 ? 1000000 : 0;
    sem_timedwait(semaphore, &end);
    STAY();
}

static void *wait_by_turns(void *unused)
{
    for (size_t round = 0;; round++) {
        in_poll(64 + round % 4 * 64);
        in_futex(64 + round % 3 * 64);
    }
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    double duration = strtod(words[2], NULL);
    if (strcmp(words[1], "deep") == 0) {
        while (seconds(CLOCK_THREAD_CPUTIME_ID) < duration) {
            often();
            seldom();
        }
        return 0;
    }
    pthread_t thread;
    for (int i = 0; i < 8; i++)
        pthread_create(&thread, NULL, wait_by_turns, NULL);
    return usleep((useconds_t)(duration * 1e6));
}
