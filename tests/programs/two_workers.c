/* Two named threads that spin in functions of their own, under a main thread that waits for stdin to end. */
#include <pthread.h>
#include <stdio.h>

static volatile unsigned long left_turns, right_turns;

static inline __attribute__((always_inline)) void inner_step(void)
{
    for (int i = 0; i < 1000; i++)
        left_turns++;
}

static __attribute__((noinline)) void *spin_left(void *unused)
{
    for (;;)
        inner_step();
    return unused;
}

static __attribute__((noinline)) void *spin_right(void *unused)
{
    for (;;)
        right_turns++;
    return unused;
}

int main(void)
{
    pthread_t left, right;
    pthread_create(&left, NULL, spin_left, NULL);
    pthread_create(&right, NULL, spin_right, NULL);
    pthread_setname_np(left, "left");
    pthread_setname_np(right, "right\033[2J");
    while (!left_turns || !right_turns)
        continue;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
