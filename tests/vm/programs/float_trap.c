/* A 32-bit kernel switches floating point off for each signal handler, so `scale` traps at its first vpush.
 */
#include <signal.h>

#include "../../programs/native/common.h"

static volatile double value = 1;

FRAME void leaf(void)
{
    STAY();
}

FRAME void scale(void)
{
    double kept = value * value;
    leaf();
    value = kept * value;
}

FRAME void middle(void)
{
    scale();
    STAY();
}

FRAME void handler(int number)
{
    (void)number;
    middle(); /* NOLINT(bugprone-signal-handler) */
    STAY();
}

int main(void)
{
    signal(SIGUSR1, handler);
    say_ready();
    for (;;)
        raise(SIGUSR1);
}
