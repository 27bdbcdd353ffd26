/* Waits at the bottom of a deep recursion, under another number of outer frames each time. */
#include <unistd.h>

#include "common.h"

static FRAME void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    else
        usleep(70000);
    STAY();
}

static FRAME void vary(int depth)
{
    if (depth)
        vary(depth - 1);
    else
        descend(100000);
    STAY();
}

int main(void)
{
    for (int depth = 0; depth < 80; depth++)
        vary(depth);
    return 0;
}
