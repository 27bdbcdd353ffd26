#include "base/clock.h"

#include "base/util.h"

static uint64_t read_monotonic(struct clock *clock)
{
    (void)clock;
    return clock_now();
}

struct clock monotonic_clock = {.now = read_monotonic};

static uint64_t read_stopped(struct clock *clock)
{
    return CONTAINER_OF(clock, struct stopped_clock, clock)->time;
}

struct stopped_clock clock_stopped_at(uint64_t time)
{
    return (struct stopped_clock){.clock = {.now = read_stopped}, .time = time};
}
