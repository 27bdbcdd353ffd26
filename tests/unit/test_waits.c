/* Deadlocks, contention, the flight recorder's window and the list of file locks, on made-up samples. */
#include "analysis/contention.h"
#include "analysis/deadlock.h"
#include "analysis/stalls/window.h"
#include "base/clock.h"
#include "base/random.h"
#include "runtime/libc/proc_locks.h"
#include "unit.h"

#define PERIOD (10 * MILLISECOND)
#define AUTO_PROFILE CLEANUP(profile_deinit) struct profile
enum { THREADS = 12, FIRST_ID = 100 };

/* Stack N is one function, and lock N is a mutex. */
static void make_profile(struct profile *profile)
{
    profile_init(profile);
    profile->settings = (struct profile_settings){.wall = true, .period = PERIOD};
    for (int i = 0; i < THREADS; i++) {
        profile_add_thread(profile, &(struct profile_thread){.pid = FIRST_ID, .id = FIRST_ID + i});
        profile_add_lock(
            profile, &(struct profile_lock){.address = i + 1, .kind = profile_add_string(profile, "mutex")});
        struct frame frame = {.name = profile_add_string(profile, (char[]){(char)('a' + i), 0})};
        profile_add_stack(profile, 0, profile_add_frame(profile, &frame));
    }
}

/* The oracle takes more steps than there are threads, and so ends in the cycle or at the exited owner. */
TEST(deadlocks_are_those_that_a_plain_search_finds)
{
    AUTO_PROFILE profile;
    make_profile(&profile);
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        sample_vector samples = {0};
        for (uint32_t i = 0; i < THREADS; i++) {
            int32_t choice = (int32_t)random_below(&seed, THREADS + 4);
            vector_push(&samples, {.thread = i,
                                   .lock = i + 1,
                                   .owner = choice <= THREADS       ? FIRST_ID + choice
                                            : choice == THREADS + 1 ? SAMPLE_OWNER_EXITED
                                                                    : 0});
        }
        unsigned in_cycle = 0, stuck = 0;
        for (int i = 0; i < THREADS; i++) {
            int32_t id = FIRST_ID + i;
            for (int step = 0; step <= THREADS && id >= FIRST_ID && id < FIRST_ID + THREADS; step++) {
                id = samples.items[id - FIRST_ID].owner;
                in_cycle |= (unsigned)(id == FIRST_ID + i || (!step && id == SAMPLE_OWNER_EXITED)) << i;
            }
            stuck |= (unsigned)(id && id < FIRST_ID + THREADS) << i;
        }
        deadlock_vector found = deadlocks_find(&profile, &samples);
        vector_for_each (deadlock, &found) {
            for (size_t i = 0; i < deadlock->cycle.count; i++) {
                const struct sample *sample = &deadlock->cycle.items[i];
                if (deadlock_is_cycle(deadlock))
                    assert_int_equal(sample->owner,
                                     FIRST_ID +
                                         deadlock->cycle.items[(i + 1) % deadlock->cycle.count].thread);
                in_cycle ^= 1U << sample->thread;
                stuck ^= 1U << sample->thread;
            }
            vector_for_each (sample, &deadlock->behind)
                stuck ^= 1U << sample->thread;
        }
        assert_int_equal(in_cycle | stuck, 0);
        deadlocks_deinit(&found);
        vector_deinit(&samples);
    }
}

TEST(a_lock_that_changed_hands_between_readings_is_no_deadlock)
{
    AUTO_PROFILE profile;
    make_profile(&profile);
    struct sample two[] = {{.thread = 0, .lock = 1, .owner = FIRST_ID + 1},
                           {.thread = 1, .lock = 1, .owner = FIRST_ID}};
    deadlock_vector found = deadlocks_find(&profile, &(sample_vector){.items = two, .count = 2});
    assert_int_equal(found.count, 0);
    deadlocks_deinit(&found);
}

TEST(contention_ranks_locks_and_blames_what_the_holder_did)
{
    AUTO_PROFILE profile;
    make_profile(&profile);
    uint32_t join =
        profile_add_lock(&profile, &(struct profile_lock){.kind = profile_add_string(&profile, "join")});
    CLEANUP(contention_deinit) struct contention contention;
    contention_init(&contention, &profile);
    for (int tick = 0; tick < 100; tick++) {
        /* The holder is thread 1, which had itself waited for the lock. */
        struct sample samples[] = {{.thread = 0,
                                    .stack = 1,
                                    .weight = 1,
                                    .lock = tick >= 10 ? 1 : 0,
                                    .owner = tick >= 10 ? FIRST_ID + 1 : 0},
                                   {.thread = 1,
                                    .stack = tick < 10   ? 2
                                             : tick < 70 ? 3
                                                         : 4,
                                    .weight = 1,
                                    .lock = tick < 10},
                                   {.thread = 2, .stack = 5, .weight = 1, .lock = tick < 20 ? 2 : join}};
        for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
            assert_null(contention.sink.sample(&contention.sink, &samples[i]));
    }
    contended_lock_vector locks = contention_rank(&contention, 10);
    assert_int_equal(locks.count, 2);
    assert_true(locks.items[0].lock == 1 && locks.items[0].weight == 100 && locks.items[0].holder_count == 2);
    assert_true(locks.items[0].holders[0].stack == 3 && locks.items[0].holders[0].weight == 61);
    assert_true(locks.items[1].lock == 2 && locks.items[1].weight == 20 && !locks.items[1].holder_count);
    vector_deinit(&locks);
}

struct playback {
    struct profile_sink sink;
    uint64_t time, count, weights[THREADS + 1];
};

static struct error *add_played(struct profile_sink *sink, const struct sample *sample)
{
    struct playback *playback = CONTAINER_OF(sink, struct playback, sink);
    assert_true(sample->time >= playback->time);
    playback->time = sample->time;
    playback->count++;
    playback->weights[sample->stack] += sample->weight;
    return NULL;
}

/* In the longer one, samples are joined. */
TEST(a_window_plays_back_each_stack_with_its_weight)
{
    for (uint64_t ticks = 1000; ticks <= 100000; ticks *= 100) {
        CLEANUP(sample_window_deinit) struct sample_window window = {0};
        uint64_t seed = ticks, from = 100 * PERIOD, weights[THREADS + 1] = {0};
        uint32_t stacks[THREADS] = {0};
        for (uint64_t time = PERIOD / 2; time < ticks * PERIOD; time += PERIOD) {
            for (uint32_t i = 0; i < THREADS; i++) {
                stacks[i] = random_below(&seed, 200) ? stacks[i] : 1 + (uint32_t)random_below(&seed, THREADS);
                sample_window_add(
                    &window, &(struct sample){.time = time, .thread = i, .stack = stacks[i], .weight = 1},
                    PERIOD);
                weights[stacks[i]] += time >= from;
            }
            if (time / PERIOD == 500)
                sample_window_forget(&window, from);
        }
        assert_in_range(sample_window_size(&window), 1, ticks * THREADS / 100);
        struct playback playback = {.sink = {.sample = add_played}};
        assert_null(sample_window_play(&window, from, ticks * PERIOD, &playback.sink));
        assert_memory_equal(playback.weights, weights, sizeof weights);
        assert_in_range(playback.count, 1, 1 << 20);
    }
}

TEST(the_holder_of_a_file_is_named_only_where_the_list_is_clear)
{
    static const char list[] = "1: POSIX  ADVISORY  WRITE 20 fd:01:5 0 9\n"
                               "1: -> POSIX  ADVISORY  WRITE 7 fd:01:5 0 9\n"
                               "1:  -> POSIX  ADVISORY  WRITE 8 fd:01:5 0 9\n"
                               "2: POSIX  ADVISORY  WRITE 21 fd:01:5 10 19\n"
                               "2: -> POSIX  ADVISORY  WRITE 8 fd:01:5 10 19\n"
                               "3: OFDLCK ADVISORY  WRITE -1 fd:01:6 0 EOF\n"
                               "3: -> OFDLCK ADVISORY  WRITE -1 fd:01:6 0 EOF\n"
                               "4: FLOCK  ADVISORY  READ 22 00:2a:77 0 EOF\n"
                               "4: -> FLOCK  ADVISORY  WRITE 7 00:2a:77 0 EOF";
    assert_int_equal(proc_locks_find_holder(list, 7, 5), 20);
    assert_int_equal(proc_locks_find_holder(list, 7, 77), 22);
    assert_int_equal(proc_locks_find_holder(list, 8, 5), 0);
    assert_int_equal(proc_locks_find_holder(list, 7, 6), 0);
    assert_int_equal(proc_locks_find_holder(list, 9, 5), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deadlocks_are_those_that_a_plain_search_finds),
        cmocka_unit_test(a_lock_that_changed_hands_between_readings_is_no_deadlock),
        cmocka_unit_test(contention_ranks_locks_and_blames_what_the_holder_did),
        cmocka_unit_test(a_window_plays_back_each_stack_with_its_weight),
        cmocka_unit_test(the_holder_of_a_file_is_named_only_where_the_list_is_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
