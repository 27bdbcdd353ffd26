/* The tick loop on a made-up target, whose waits move the clock and take no time. */
#include "sampler/schedule.h"
#include "unit.h"

#define PERIOD (10 * MILLISECOND)
#define START (5 * SECOND)
enum { MAX_TICKS = 2000 };

struct scene {
    struct target target;
    struct stopped_clock clock;
    struct schedule schedule;
    uint64_t tick_cost, times[MAX_TICKS];
    size_t ticks, life, stop_after, counter_readings;
};

static bool tick(struct target *target)
{
    struct scene *scene = CONTAINER_OF(target, struct scene, target);
    if (scene->ticks == scene->life)
        return false;
    scene->times[scene->ticks++] = scene->clock.time;
    scene->clock.time += scene->tick_cost;
    return true;
}

static void wait_until(struct target *target, uint64_t deadline)
{
    struct scene *scene = CONTAINER_OF(target, struct scene, target);
    scene->clock.time = MAX(scene->clock.time, deadline);
}

static bool after_tick(struct schedule *schedule, uint64_t time, bool counters_are_due)
{
    struct scene *scene = CONTAINER_OF(schedule, struct scene, schedule);
    assert_int_equal(time, scene->times[scene->ticks - 1]);
    scene->counter_readings += counters_are_due;
    return scene->ticks != scene->stop_after;
}

static uint64_t play(struct scene *scene, struct trigger trigger, uint64_t duration)
{
    static const struct target_ops ops = {.tick = tick, .wait = wait_until};
    scene->target.ops = &ops;
    scene->life = scene->life ?: MAX_TICKS;
    scene->clock = clock_stopped_at(START);
    scene->schedule = (struct schedule){.clock = &scene->clock.clock,
                                        .trigger = &trigger,
                                        .duration = duration,
                                        .counter_interval = 250 * MILLISECOND,
                                        .after_tick = after_tick};
    uint64_t ticks = schedule_run(&scene->schedule, &scene->target);
    scene->schedule.trigger = NULL;
    return ticks;
}

TEST(each_period_has_one_tick_and_its_moment_varies)
{
    struct scene scene = {0};
    size_t by_quarter[4] = {0};
    assert_int_equal(play(&scene, timer_trigger(PERIOD, 1), 1000 * PERIOD), 1000);
    assert_int_equal(scene.clock.time, START + 1000 * PERIOD);
    for (size_t i = 0; i < scene.ticks; i++) {
        assert_int_equal((scene.times[i] - START) / PERIOD, i);
        by_quarter[(scene.times[i] - START) % PERIOD * 4 / PERIOD]++;
    }
    for (size_t i = 0; i < ARRAY_SIZE(by_quarter); i++)
        assert_in_range(by_quarter[i], 180, 320);
}

TEST(slow_ticks_skip_periods_and_do_not_stretch_the_run)
{
    struct scene scene = {.tick_cost = 4 * PERIOD};
    assert_int_equal(play(&scene, timer_trigger(PERIOD, 1), 100 * PERIOD), 25);
    assert_int_equal(scene.clock.time, START + 100 * PERIOD);
}

TEST(the_run_ends_with_the_target_or_when_told)
{
    assert_int_equal(play(&(struct scene){.life = 7}, timer_trigger(PERIOD, 1), 0), 7);
    assert_int_equal(play(&(struct scene){.stop_after = 3}, timer_trigger(PERIOD, 1), 0), 3);
}

TEST(events_are_collected_at_a_steady_pace_and_counters_at_their_own)
{
    struct scene scene = {0};
    assert_int_equal(play(&scene, event_trigger(), SECOND), 500);
    assert_int_equal(scene.counter_readings, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_period_has_one_tick_and_its_moment_varies),
        cmocka_unit_test(slow_ticks_skip_periods_and_do_not_stretch_the_run),
        cmocka_unit_test(the_run_ends_with_the_target_or_when_told),
        cmocka_unit_test(events_are_collected_at_a_steady_pace_and_counters_at_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
