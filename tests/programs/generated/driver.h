/*
 * The end of each generated program. Usage: PROGRAM ROUNDS SPINS MAY_BLOCK [SIGNAL_MICROSECONDS]
 * With 0 rounds it prints "ready" and runs for ever, in two threads if it may block.
 */
#pragma once

enum { FUEL = 7, SIGNAL_FUEL = 3 };

static int rounds;

LINKAGE int compare(const void *left, const void *right)
{
    CATCH(sink = sink + f1(*(const int *)left));
    return left > right;
}

LINKAGE void on_signal(int number)
{
    sink = sink + g0(SIGNAL_FUEL) + number;
}

LINKAGE __attribute__((noinline)) void *run_rounds(void *seed)
{
    state = (unsigned)(long)seed;
    for (volatile int round = 0; !rounds || round < rounds; round = round + 1)
        CATCH(sink = sink + f0(FUEL));
    return NULL;
}

int main(int count, char **words)
{
    rounds = atoi(words[1]);
    spins = atoi(words[2]);
    may_block = atoi(words[3]);
    struct itimerspec ticks = {{0, 500000}, {0, 500000}};
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &ticks, NULL);
    no_events = epoll_create1(0);
    if (count > 4) {
        struct itimerval signals = {{0, atoi(words[4])}, {0, atoi(words[4])}};
        signal(SIGALRM, on_signal);
        setitimer(ITIMER_REAL, &signals, NULL);
    }
    pthread_t second;
    if (!rounds && may_block && pthread_create(&second, NULL, run_rounds, &second) != 0)
        return 1;
    if (!rounds && write(STDOUT_FILENO, "ready\n", 6) < 0)
        return 1;
    return run_rounds(NULL) != NULL;
}
