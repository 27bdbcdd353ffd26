/* crowd THREADS: that many sleeping threads and a busy one. Each line of input moves one sleeper on. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "common.h"

static sem_t turnstile;

FRAME static void second_wait(void)
{
    for (;;)
        pause();
}

FRAME static void *first_wait(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    sem_wait(&turnstile);
    second_wait();
    return unused;
}

FRAME static void *busy(void *unused)
{
    pthread_setname_np(pthread_self(), "busy");
    for (;;)
        turn(1000);
    return unused;
}

int main(int count, char **words)
{
    CHECK(count == 2);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    sem_init(&turnstile, 0, 0);
    for (long left = strtol(words[1], NULL, 10); left > 0; left--)
        CHECK(pthread_create(&thread, &small, first_wait, NULL) == 0);
    pthread_create(&thread, NULL, busy, NULL);
    say_ready();
    while (getchar() != EOF)
        sem_post(&turnstile);
    return 0;
}
