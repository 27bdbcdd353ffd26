/* The weighting of samples, with made-up clocks and sightings. */
#include "base/random.h"
#include "target/cpu_account.h"
#include "unit.h"

#define PERIOD MILLISECOND
#define ANY_WEIGHT UINT32_MAX

static void use(struct cpu_account *account, uint64_t user, uint64_t system)
{
    cpu_account_add(account, (struct cpu_time){.total = (int64_t)((user + system) * PERIOD),
                                               .system = (int64_t)(system * PERIOD)});
}

static uint64_t sight(struct cpu_account *account, enum cpu_place place)
{
    return cpu_account_pay(account, place, PERIOD, 1, ANY_WEIGHT);
}

TEST(a_busy_thread_gets_one_for_each_sighting_though_its_clock_lags)
{
    struct cpu_account account = {0};
    for (int tick = 1; tick <= 1000; tick++) {
        assert_int_equal(sight(&account, PLACE_USER), 1);
        if (tick % 10 == 0)
            use(&account, 10, 0);
    }
    assert_int_equal(cpu_account_balance(&account, PLACE_EITHER), 0);
}

TEST(calls_get_only_the_system_time_however_often_they_are_seen)
{
    struct cpu_account account = {0};
    uint64_t in_calls = 0, in_code = 0;
    for (int tick = 1; tick <= 10000; tick++) {
        bool reports_system_time = tick % 250 == 0;
        cpu_account_add(
            &account, (struct cpu_time){.total = PERIOD, .system = reports_system_time ? CPU_CLOCK_STEP : 0});
        if (tick % 2)
            in_calls += sight(&account, PLACE_KERNEL);
        else
            in_code += sight(&account, PLACE_USER);
    }
    /* The truth is 400 and 9,600. */
    assert_int_equal(in_calls, 400);
    assert_in_range(in_code, 9600 - 8, 9600 + 8);
}

TEST(what_a_timer_of_user_time_leaves_over_is_system_time_within_a_limit)
{
    struct cpu_account account = {0};
    use(&account, 98, 2);
    cpu_account_charge(&account, PLACE_USER, PERIOD, 90);
    assert_int_equal(cpu_account_mend_split(&account, 4 * PERIOD, PERIOD), 4 * PERIOD);
    /* Two samples may be on their way. */
    assert_int_equal(cpu_account_mend_split(&account, 4 * PERIOD, PERIOD), 2 * PERIOD);
    cpu_account_charge(&account, PLACE_USER, PERIOD, 2);
    assert_int_equal(cpu_account_mend_split(&account, 4 * PERIOD, PERIOD), 0);
    assert_int_equal(cpu_account_balance(&account, PLACE_KERNEL), 8 * PERIOD);
    assert_int_equal(cpu_account_balance(&account, PLACE_USER), 0);
}

TEST(a_rare_burst_is_not_paid_for_the_long_one_before_it)
{
    struct cpu_account account = {0};
    uint64_t random = 1, rare = 0, all = 0;
    /* Each round is 10 periods of one function, a sleep, and a quarter of a period of another. */
    for (int round = 0; round < 20000; round++) {
        for (int i = 0; i < 10; i++) {
            all += sight(&account, PLACE_USER);
            use(&account, 1, 0);
        }
        uint64_t weight = random_below(&random, 4) ? 0 : sight(&account, PLACE_USER);
        cpu_account_add(&account, (struct cpu_time){.total = PERIOD / 4});
        rare += weight;
        all += weight;
    }
    assert_in_range(all, 205000 - 20, 205000 + 20);
    assert_in_range(rare, 4600, 5200);
}

TEST(missed_sightings_are_made_up_for_within_the_limit)
{
    struct cpu_account account = {0};
    use(&account, 5, 0);
    assert_int_equal(sight(&account, PLACE_USER), 5);
    use(&account, 50, 0);
    assert_int_equal(cpu_account_pay(&account, PLACE_USER, PERIOD, 1, 2), 2);
    assert_int_equal(cpu_account_balance(&account, PLACE_USER), 48 * PERIOD);
    assert_int_equal(cpu_account_pay(&account, PLACE_USER, PERIOD, 100, 100), 48);
}

TEST(time_with_no_sighting_is_unsampled_and_not_the_next_ones)
{
    struct cpu_account account = {0};
    use(&account, 249, 0);
    assert_int_equal(cpu_account_take_overdue(&account, PERIOD), 0);
    use(&account, 1, 100);
    assert_int_equal(cpu_account_take_overdue(&account, PERIOD), 250);
    assert_int_equal(sight(&account, PLACE_USER), 1);
    assert_int_equal(cpu_account_take_system(&account, PERIOD), 100);
}

TEST(a_fault_is_paid_from_whichever_is_owed_more)
{
    struct cpu_account account = {0};
    use(&account, 0, 1);
    assert_int_equal(sight(&account, PLACE_EITHER), 1);
    assert_true(account.user == 0 && account.system == 0);
}

TEST(what_chance_leaves_cancels_out_between_accounts)
{
    struct cpu_account lucky = {0}, unlucky = {0}, unseen = {0};
    int64_t carry = 0;
    use(&unlucky, 3, 0);
    use(&unseen, 40, 0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(sight(&lucky, PLACE_USER), 1);
    assert_int_equal(cpu_account_settle(&unlucky, PERIOD, false, 5, &carry).unsampled, 0);
    assert_int_equal(cpu_account_settle(&lucky, PERIOD, true, 5, &carry).last_sample, 0);
    assert_int_equal(carry, 0);
    assert_int_equal(cpu_account_settle(&unseen, PERIOD, false, 5, &carry).unsampled, 40);
}

TEST(no_period_is_lost_or_doubled)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct cpu_account account = {0};
        uint64_t random = seed, used = 0, counted = 0, rarity = 1 + random_below(&random, 400);
        int64_t carry = 0;
        for (int step = 0; step < 2000; step++) {
            uint64_t user = random_below(&random, 3), system = random_below(&random, 2);
            use(&account, user, system);
            used += user + system;
            if (!random_below(&random, rarity))
                counted += sight(&account, (enum cpu_place)random_below(&random, 3));
            counted += cpu_account_take_overdue(&account, PERIOD);
        }
        struct cpu_settlement rest = cpu_account_settle(&account, PERIOD, seed % 2, 0, &carry);
        assert_int_equal((int64_t)(counted + rest.last_sample + rest.unsampled) + carry / (int64_t)PERIOD,
                         used);
        assert_in_range(-carry, 0, 40 * PERIOD);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_thread_gets_one_for_each_sighting_though_its_clock_lags),
        cmocka_unit_test(calls_get_only_the_system_time_however_often_they_are_seen),
        cmocka_unit_test(what_a_timer_of_user_time_leaves_over_is_system_time_within_a_limit),
        cmocka_unit_test(a_rare_burst_is_not_paid_for_the_long_one_before_it),
        cmocka_unit_test(missed_sightings_are_made_up_for_within_the_limit),
        cmocka_unit_test(time_with_no_sighting_is_unsampled_and_not_the_next_ones),
        cmocka_unit_test(a_fault_is_paid_from_whichever_is_owed_more),
        cmocka_unit_test(what_chance_leaves_cancels_out_between_accounts),
        cmocka_unit_test(no_period_is_lost_or_doubled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
