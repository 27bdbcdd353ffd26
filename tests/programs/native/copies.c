/* Calls the C library's hand-written routines with every size and alignment, until it is killed. */
#include "common.h"

static char from[512], to[512];

FRAME void copies(unsigned number)
{
    memcpy(to + number % 16, from + number / 16 % 16, number % 97);
    memmove(to + number % 8, to + number % 31, number % 300);
    memset(to, 0, number % 70);
    to[0] = (char)memcmp(from, to, number % 50);
}

int main(void)
{
    say_ready();
    for (unsigned i = 0;; i++)
        copies(i);
}
