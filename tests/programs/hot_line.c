/* Spends 0.3 s of CPU time, nearly all of it on one line. */
#include <time.h>

static volatile double value = 1e9;

static void work(void)
{
    for (int i = 0; i < 100000; i++)
        value = value / 1.1 / 1.2 / 1.3 / 1.4 / 1.5 / 1.6 / 1.7 + 1e9; /* hot */
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        work();
    return 0;
}
