/* Times and durations are nanoseconds in a uint64_t. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t from_timespec(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec to_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

/* 0 where the clock cannot be read. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? from_timespec(time) : 0;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* What decisions take the time from, so that tests and replays can set it. */
struct clock {
    uint64_t (*now)(struct clock *self);
};

extern struct clock monotonic_clock;

/* It shows whatever `time` is set to. */
struct stopped_clock {
    struct clock clock;
    uint64_t time;
};

struct stopped_clock clock_stopped_at(uint64_t time);

/* A signal may end it early. */
static inline void sleep_for(uint64_t duration)
{
    struct timespec time = to_timespec(duration);
    nanosleep(&time, NULL);
}
