#include "sampler/schedule.h"

#include "base/random.h"

#define EVENT_COLLECTION_INTERVAL (2 * MILLISECOND)

static uint64_t next_timer_tick(struct trigger *trigger, uint64_t first, uint64_t last)
{
    uint64_t period = trigger->period;
    return first + ((last - first) / period + 1 + trigger->skipped) * period + period / 64 +
           random_below(&trigger->random, period - period / 16);
}

struct trigger timer_trigger(uint64_t period, uint64_t seed)
{
    return (struct trigger){.next_tick = next_timer_tick, .period = period, .random = seed};
}

static uint64_t next_collection(struct trigger *trigger, uint64_t first, uint64_t last)
{
    (void)first;
    return last + trigger->period;
}

struct trigger event_trigger(void)
{
    return (struct trigger){.next_tick = next_collection, .period = EVENT_COLLECTION_INTERVAL};
}

uint64_t schedule_run(struct schedule *schedule, struct target *target)
{
    struct clock *clock = schedule->clock;
    uint64_t first = clock->now(clock), counters_time = first, ticks = 0;
    uint64_t end = schedule->duration ? first + schedule->duration : UINT64_MAX;
    for (uint64_t now = first; now < end && target->ops->tick(target); now = clock->now(clock)) {
        ticks++;
        bool counters_are_due = now >= counters_time;
        if (counters_are_due)
            counters_time = now + schedule->counter_interval;
        if (!schedule->after_tick(schedule, now, counters_are_due))
            break;
        uint64_t next = schedule->trigger->next_tick(schedule->trigger, first, now);
        target->ops->wait(target, MIN(next, end));
    }
    return ticks;
}
