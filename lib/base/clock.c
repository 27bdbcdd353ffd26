#include "base/clock.h"

static uint64_t read_monotonic(struct clock *clock)
{
    (void)clock;
    return clock_now();
}

struct clock monotonic_clock = {.now = read_monotonic};
