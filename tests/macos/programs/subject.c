/* The program that tests/macos/check samples. Usage: subject SECONDS */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile unsigned long sink;

FRAME static int compare(const void *left, const void *right)
{
    for (int i = 0; i < 100000; i++)
        sink++;
    return *(const int *)left - *(const int *)right;
}

/* Through the C library and back. */
FRAME static void sort_for(long seconds)
{
    for (time_t end = time(NULL) + seconds; time(NULL) <= end;) {
        int numbers[] = {3, 1, 2};
        qsort(numbers, 3, sizeof *numbers, compare);
    }
}

FRAME static void on_signal(int number)
{
    while (pause())
        sink += (unsigned)number;
}

FRAME static void *get_signalled(void *unused)
{
    signal(SIGUSR1, on_signal);
    pthread_kill(pthread_self(), SIGUSR1);
    sink++;
    return unused;
}

FRAME static void *doze(void *unused)
{
    while (pause())
        sink++;
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count < 2 || pthread_create(&thread, NULL, doze, NULL) ||
        pthread_create(&thread, NULL, get_signalled, NULL))
        return 1;
    sort_for(strtol(words[1], NULL, 10));
    return 7;
}
