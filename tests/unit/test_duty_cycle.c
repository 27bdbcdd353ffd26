/* A made-up program makes events at a known rate, and each hit costs it a known time. */
#include "base/clock.h"
#include "base/util.h"
#include "target/duty_cycle.h"
#include "unit.h"

#define HIT_COST (10 * MICROSECOND)

struct outcome {
    double events, estimate;
    uint64_t time, hits;
    struct duty_cycle cycle;
};

/* The cycle hears of hits once a millisecond. */
static struct outcome play(uint64_t work_per_event, uint64_t duration)
{
    struct outcome run = {.cycle = duty_cycle_start(HIT_COST, 0)};
    while (run.time < duration) {
        uint64_t hits = 0;
        for (uint64_t end = run.time + MILLISECOND; run.time < end; run.events++) {
            run.time += work_per_event + (run.cycle.is_paused ? 0 : HIT_COST);
            hits += !run.cycle.is_paused;
            run.estimate += run.cycle.is_paused ? 0 : duty_cycle_take_scale(&run.cycle);
        }
        run.hits += hits;
        if (duty_cycle_is_due(&run.cycle, run.time, hits))
            duty_cycle_switch(&run.cycle, (struct duty_reading){.hits = run.hits, .cpu_time = run.time});
    }
    if (run.cycle.is_paused)
        duty_cycle_switch(&run.cycle, (struct duty_reading){.hits = run.hits, .cpu_time = run.time});
    return run;
}

TEST(rare_events_and_short_bursts_are_all_watched)
{
    const struct outcome runs[] = {play(300 * MICROSECOND, 20 * SECOND), play(MICROSECOND, 40 * MILLISECOND)};
    for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
        assert_false(runs[i].cycle.has_paused);
        assert_int_equal(runs[i].estimate, runs[i].events);
    }
}

TEST(frequent_events_cost_under_a_twentieth_and_still_add_up)
{
    for (uint64_t work = 500; work < 200 * MICROSECOND; work *= 3) {
        struct outcome run = play(work, 10 * SECOND);
        assert_true(run.cycle.has_paused);
        assert_in_range(run.hits * HIT_COST, run.time * 35 / 1000, run.time * 50 / 1000);
        assert_in_range(run.estimate + run.cycle.unwatched, run.events * 0.999, run.events * 1.001);
        assert_in_range(run.estimate, run.events * 0.97, run.events * 1.001);
        assert_int_equal(run.cycle.is_rough, work * 3 < HIT_COST * 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rare_events_and_short_bursts_are_all_watched),
        cmocka_unit_test(frequent_events_cost_under_a_twentieth_and_still_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
