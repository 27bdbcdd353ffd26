/* stubs SECONDS: calls tiny library functions, so that much of its time goes in their PLT entries. */
#include "common.h"

static volatile long sink;
static const char *volatile empty = "";

FRAME void calls_labs(void)
{
    for (int i = 0; i < 2000; i++)
        sink = labs(i);
}

FRAME void calls_strlen(void)
{
    for (int i = 0; i < 2000; i++)
        sink = (long)strlen(empty);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    say_ready();
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < strtod(words[1], NULL)) {
        calls_labs();
        calls_strlen();
    }
    return 0;
}
