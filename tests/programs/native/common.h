/* Shared by the native test programs. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define INLINED static inline __attribute__((always_inline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

INLINED double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

INLINED void turn(unsigned times)
{
    for (unsigned i = 0; i < times; i++)
        __asm__ volatile("" : "+r"(i));
}

/* Uses this much CPU time, however loaded the machine is. */
INLINED void burn(double duration)
{
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        turn(100000);
}

INLINED void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            perror(#condition); \
            exit(99); \
        } \
    } while (0)
