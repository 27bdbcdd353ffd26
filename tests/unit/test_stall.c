/* The stall finder on made-up threads, whose every sample is known. */
#include <stdio.h>
#include <string.h>

#include "analysis/stalls/finder.h"
#include "analysis/time_split.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "profile/recording/version1_roles.h"
#include "unit.h"

#define PERIOD (10 * MILLISECOND)
#define IDLE "main;loop;poll;[poll]"
#define MINOR_TIME "Minor GC time"
#define MAJOR_TIME "Major GC time"
#define JIT_TIME "Total time spent JITting"
#define BUSY "main;loop;handle;compute"
#define AUTO_SCENE CLEANUP(scene_deinit) struct scene

struct scene {
    struct stall_listener listener;
    struct profile profile;
    struct stall_options options;
    struct stall_finder *finder;
    bool is_live;
    uint64_t time;
    uint32_t lock; /* That the first thread waits for, and the second holds. */
    bool is_starved;
    const char *other_thread; /* What a second thread does; or NULL. */
    struct text log;          /* "CAUSE MS LEAF;" for each stall. */
    uint32_t idle_stack;
    unsigned idle_choices;
    struct stall last;
};

static const char *leaf_name(const struct scene *scene, uint32_t stack)
{
    const struct profile *profile = &scene->profile;
    return profile_string(profile, profile->frames.items[profile->stacks.items[stack].frame].name);
}

static void note_stall(struct stall_listener *listener, const struct stall *stall)
{
    struct scene *scene = CONTAINER_OF(listener, struct scene, listener);
    scene->last = *stall;
    text_printf(&scene->log, "%s %d %s%s;", stall_cause_name(stall->cause),
                (int)(stall->duration / MILLISECOND), leaf_name(scene, stall->stack),
                stall->has_ended ? "" : " unended");
}

static void note_beginning(struct stall_listener *listener, const struct stall *stall)
{
    text_printf(&CONTAINER_OF(listener, struct scene, listener)->log, "began %s;",
                stall_cause_name(stall->cause));
}

static void note_idle_wait(struct stall_listener *listener, uint32_t thread, uint32_t stack)
{
    struct scene *scene = CONTAINER_OF(listener, struct scene, listener);
    assert_int_equal(thread, 0);
    scene->idle_stack = stack;
    scene->idle_choices++;
}

static void scene_init(struct scene *scene, struct stall_options options)
{
    *scene = (struct scene){.listener = {.stall = note_stall, .idle_wait = note_idle_wait}};
    profile_init(&scene->profile);
    scene->profile.settings = (struct profile_settings){.wall = true, .period = PERIOD};
    for (int id = 0; id < 2; id++)
        profile_add_thread(&scene->profile,
                           &(struct profile_thread){.pid = 100, .id = 100 + id, .is_main = !id});
    profile_set_process(&scene->profile, &(struct profile_process){.pid = 100});
    scene->options = options;
    scene->options.over = 200 * MILLISECOND;
    scene->options.listener = &scene->listener;
    assert_null(stall_finder_create(&scene->profile, &scene->options, &scene->finder));
}

static void scene_deinit(struct scene *scene)
{
    stall_finder_destroy(scene->finder);
    profile_deinit(&scene->profile);
    text_deinit(&scene->log);
}

/* A name in brackets is a system call, and one with a colon is managed. */
static struct sample sample_of(struct scene *scene, uint32_t thread, const char *names)
{
    struct sample sample = {
        .thread = thread, .weight = 1, .state = ends_with(names, "]") ? THREAD_SLEEPING : THREAD_RUNNING};
    AUTO_FREE char *copy = xstrdup(names);
    for (char *rest = copy, *name; (name = strsep(&rest, ";"));) {
        struct frame frame = {.name = profile_add_string(&scene->profile, name),
                              .kind = *name == '['        ? FRAME_WAIT
                                      : strchr(name, ':') ? FRAME_MANAGED
                                                          : FRAME_NATIVE};
        version1_describe_frame(&scene->profile, &frame);
        sample.stack =
            profile_add_stack(&scene->profile, sample.stack, profile_add_frame(&scene->profile, &frame));
    }
    return sample;
}

static void spend(struct scene *scene, int milliseconds, const char *names)
{
    struct profile_sink *sink = stall_finder_sink(scene->finder);
    struct sample samples[] = {
        sample_of(scene, 0, names),
        sample_of(scene, 1, scene->other_thread ? scene->other_thread : "start;[futex]")};
    samples[0].lock = scene->lock;
    samples[0].owner = scene->lock ? 101 : 0;
    samples[0].is_starved = scene->is_starved;
    for (; milliseconds > 0; milliseconds -= 10) {
        samples[0].time = samples[1].time = scene->time += PERIOD;
        assert_null(sink->sample(sink, &samples[0]));
        assert_null(sink->sample(sink, &samples[1]));
        if (scene->is_live)
            stall_finder_catch_up(scene->finder);
    }
}

static void read_counter(struct scene *scene, const char *name, int64_t milliseconds)
{
    struct profile_sink *sink = stall_finder_sink(scene->finder);
    struct counter_reading reading = {.time = scene->time,
                                      .pid = 100,
                                      .name = profile_add_string(&scene->profile, name),
                                      .value = milliseconds * (int64_t)MILLISECOND / 100};
    version1_describe_counter(&scene->profile, &reading);
    assert_null(sink->counter(sink, &reading));
}

static const char *finish(struct scene *scene)
{
    assert_int_equal(stall_finder_finish(scene->finder), 1);
    return text_string(&scene->log);
}

TEST(each_cause_is_told_from_the_frames)
{
    static const char *const cases[][2] = {
        {"main;loop;work", "cpu"},
        {"main;loop;pthread_mutex_lock;[futex]", "lock"},
        {"main;loop;pthread_join;[futex]", "lock"},
        {"main;loop;usleep;[clock_nanosleep]", "sleep"},
        {"main;loop;System.Threading.Thread:Sleep (int);wait;[futex]", "sleep"},
        {"main;loop;fetch;[recvfrom]", "io"},
        {"main;loop;fetch;poll;[poll]", "io"},
        {"main;loop;A:New ();sgen_perform_collection;scan", "gc"},
        {"main;loop;A:Run ();mini_method_compile;allocate", "jit"},
        {"main;loop;A:.cctor ();mini_method_compile", "static-constructor"},
        {"main;loop;dlopen;map;[read]", "library-load"},
        {"main;loop;system;[wait4]", "other"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases) * 2; i++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){0});
        scene.is_live = i % 2;
        spend(&scene, 500, IDLE);
        spend(&scene, 100, BUSY);
        spend(&scene, 300, cases[i / 2][0]);
        spend(&scene, 500, IDLE);
        AUTO_FREE char *expected =
            xasprintf("%s 400 %s;", cases[i / 2][1], strrchr(cases[i / 2][0], ';') + 1);
        assert_string_equal(scene.is_live ? text_string(&scene.log) : finish(&scene), expected);
    }
}

TEST(counters_explain_what_a_stripped_runtime_does_not)
{
    static const char *const cases[][3] = {
        {"A:Main ();mono+0x10", MAJOR_TIME, "gc 300 mono+0x10;"},
        {"A:Main ();mono+0x10;[futex]", MINOR_TIME, "gc 300 [futex];"},
        {"A:Main ();mono+0x10", JIT_TIME, "jit 300 mono+0x10;"},
        {"A:Main ();mini_method_compile;[futex]", MAJOR_TIME, "gc 300 [futex];"},
        /* In these, the work was another thread's, and did not hold this one up. */
        {"A:Main ();A:Spin ()", MAJOR_TIME, "cpu 300 A:Spin ();"},
        {"A:Main ();mono+0x10;[futex]", JIT_TIME, "lock 300 [futex];"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){0});
        read_counter(&scene, cases[i][1], 5000);
        spend(&scene, 500, "A:Main ();[poll]");
        spend(&scene, 300, cases[i][0]);
        spend(&scene, 10, "A:Main ();[poll]");
        read_counter(&scene, cases[i][1], 5280);
        spend(&scene, 500, "A:Main ();[poll]");
        assert_string_equal(finish(&scene), cases[i][2]);
    }
}

TEST(a_freeze_that_recurs_and_takes_most_of_the_time_is_not_the_idle_wait)
{
    for (int starts_frozen = 0; starts_frozen < 2; starts_frozen++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){0});
        scene.is_live = true;
        for (int i = starts_frozen; i < 9; i++)
            spend(&scene, i % 2 ? 600 : 250,
                  i % 2 ? "main;loop;handle;save;sleep;[nanosleep]" : "main;loop;sleep;[nanosleep]");
        finish(&scene);
        assert_int_equal(scene.idle_choices, 1);
        assert_int_equal(scene.idle_stack, sample_of(&scene, 0, "main;loop;sleep;[nanosleep]").stack);
        assert_int_equal(scene.last.duration, 600 * MILLISECOND);
    }
}

TEST(work_spread_over_many_stacks_outweighs_one_that_recurs)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    spend(&scene, 500, IDLE);
    spend(&scene, 50, "main;loop;log");
    for (int i = 0; i < 30; i++) {
        AUTO_FREE char *names = xasprintf("main;loop;layout;part%d", i);
        spend(&scene, i == 7 ? 20 : 10, names);
    }
    spend(&scene, 500, IDLE);
    assert_string_equal(finish(&scene), "cpu 360 part7;");
    assert_string_equal(leaf_name(&scene, scene.last.focus), "layout");
}

TEST(a_nested_loop_is_idle_too)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    for (int i = 0; i < 3; i++) {
        spend(&scene, 500, IDLE);
        spend(&scene, 10, BUSY);
    }
    spend(&scene, 900, "main;loop;handle;dialog;loop;poll;[poll]");
    spend(&scene, 300, "main;loop;handle;dialog;loop;handle;compute");
    spend(&scene, 500, IDLE);
    assert_string_equal(finish(&scene), "cpu 300 compute;");
}

TEST(an_event_queue_is_idle_by_whatever_way_it_is_reached)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    for (int i = 0; i < 6; i++) {
        spend(&scene, 500,
              i < 4 ? "main;eval;call;select;epoll_wait;[epoll_wait]"
                    : "main;eval;select;epoll_wait;[epoll_wait]");
        spend(&scene, 10, BUSY);
    }
    assert_string_equal(finish(&scene), "");
}

TEST(start_up_and_shutdown_are_no_stalls_but_a_hang_is)
{
    static const struct {
        bool from_launch;
        int end_time;
        const char *end, *expected;
    } cases[] = {
        {true, 500, "exit;tidy", ""},
        {true, 3000, "exit;tidy", "cpu 3000 tidy unended;"},
        {true, 9000, "main;loop;handle;pthread_join;[futex]", "lock 9000 [futex] unended;"},
        {false, 0, "main", "cpu 395 compute;"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){.from_launch = cases[i].from_launch});
        spend(&scene, 400, BUSY);
        spend(&scene, 500, IDLE);
        spend(&scene, cases[i].end_time, cases[i].end);
        assert_string_equal(finish(&scene), cases[i].expected);
    }
}

TEST(a_busy_thread_has_no_idle_wait_unless_one_is_named)
{
    for (int named = 0; named < 2; named++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){.idle = named ? "^spin_(wait|lock)$" : NULL});
        spend(&scene, 300, "main;spin_wait;clock");
        spend(&scene, 20, "main;log;[write]");
        spend(&scene, 400, BUSY);
        spend(&scene, 300, "main;spin_wait");
        assert_string_equal(finish(&scene), named ? "cpu 420 compute;" : "");
        assert_int_equal(scene.idle_choices, 1);
        assert_int_equal(scene.idle_stack != 0, named);
    }
}

TEST(a_thread_that_is_stuck_from_the_first_needs_no_idle_wait)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    scene.is_live = true;
    scene.listener.stall_began = note_beginning;
    scene.other_thread = "start;hold";
    scene.lock = profile_add_lock(
        &scene.profile, &(struct profile_lock){.kind = profile_add_string(&scene.profile, "monitor")});
    spend(&scene, 300, "main;enter;[futex]");
    assert_string_equal(text_string(&scene.log), "began lock;");
    spend(&scene, 20, "main;enter;handler;[rt_sigsuspend]");
    spend(&scene, 680, "main;enter;[futex]");
    scene.lock = 0;
    spend(&scene, 500, BUSY);
    assert_string_equal(finish(&scene), "began lock;lock 995 [futex];");
    assert_true(scene.last.was_under_way && scene.last.owner == 101 && scene.last.witnesses[0].is_holder);
}

TEST(a_stall_is_split_by_cause)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    spend(&scene, 500, IDLE);
    scene.is_starved = true;
    spend(&scene, 100, "main;loop;poll");
    scene.is_starved = false;
    spend(&scene, 220, BUSY);
    spend(&scene, 150, "main;loop;save;[nanosleep]");
    spend(&scene, 10, "main;loop;log;[write]");
    spend(&scene, 500, IDLE);
    assert_string_equal(finish(&scene), "cpu 480 compute;");
    const struct stall_part *parts = scene.last.parts;
    assert_int_equal(scene.last.part_count, 3);
    assert_true(parts[1].cause == STALL_SLEEP && parts[1].duration == 150 * MILLISECOND);
    assert_true(parts[2].cause == STALL_STARVED && parts[2].duration == 100 * MILLISECOND);
}

/* Each begins in the request, which comes twice a turn and takes most of the time. */
TEST(a_request_to_a_server_is_not_the_idle_wait)
{
    static const char *const cases[][2] = {
        {"main;serve;accept;[accept4]", "main;handle;[poll]"},
        {"main;next;[read]", "main;handle;fetch;[poll]"},
        {"main;pace;[nanosleep]", "main;handle;fetch;[recvfrom]"},
        {"main;run;wait;[futex]", "main;handle;PQexec;[poll]"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases) * 2; i++) {
        AUTO_SCENE scene;
        scene_init(&scene, (struct stall_options){0});
        scene.is_live = i % 2;
        for (int turn = 0; turn < 6; turn++) {
            spend(&scene, 1500, cases[i / 2][1]);
            spend(&scene, 10, "main;handle");
            spend(&scene, 1500, cases[i / 2][1]);
            spend(&scene, 40, cases[i / 2][0]);
        }
        finish(&scene);
        assert_int_equal(scene.idle_stack, sample_of(&scene, 0, cases[i / 2][0]).stack);
        assert_true(starts_with(scene.log.data, "io 3005 ") && scene.last.duration == 3010 * MILLISECOND);
    }
}

TEST(a_pause_in_the_sampling_is_no_stall)
{
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    spend(&scene, 500, IDLE);
    scene.time += 5 * SECOND;
    spend(&scene, 10, BUSY);
    scene.time += 5 * SECOND;
    spend(&scene, 500, IDLE);
    assert_string_equal(finish(&scene), "");
}

TEST(sweeps_keep_the_table_small_and_change_no_result)
{
    AUTO_TEXT expected = {0};
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    scene.is_live = true;
    for (int round = 0; round < 400; round++) {
        spend(&scene, 300, IDLE);
        for (int step = 0; step < 30; step++) {
            AUTO_FREE char *novel = xasprintf("start;hold;f%d;g%d;h", round, step);
            scene.other_thread = novel;
            spend(&scene, 10, "main;loop;pthread_mutex_lock;[futex]");
            scene.other_thread = NULL;
            if (round % 10 == 9 && step == round / 10 % 30) {
                CLEANUP(stack_compaction_deinit) struct stack_compaction compaction;
                stack_compaction_init(&compaction, &scene.profile);
                stall_finder_keep_stacks(scene.finder, &compaction);
            }
        }
        text_append(&expected, "lock 300 [futex];");
        assert_in_range(scene.profile.stacks.count, 1, 3000);
    }
    spend(&scene, 100, IDLE);
    assert_string_equal(finish(&scene), expected.data);
    assert_int_equal(scene.idle_choices, 1);
}

/* An hour, which is several times what the finder keeps. */
TEST(every_stall_of_a_long_run_is_found_with_its_witness)
{
    uint64_t seed = 3;
    AUTO_TEXT expected = {0};
    AUTO_SCENE scene;
    scene_init(&scene, (struct stall_options){0});
    while (scene.time < 3600 * SECOND) {
        int length = 10 * (int)(1 + random_below(&seed, 60));
        scene.other_thread = NULL;
        spend(&scene, 10 * (int)(5 + random_below(&seed, 300)), IDLE);
        scene.other_thread = "start;hold";
        spend(&scene, length, "main;loop;pthread_mutex_lock;[futex]");
        if (length >= 200)
            text_printf(&expected, "lock %d [futex];", length);
        if (scene.last.duration) {
            assert_int_equal(scene.last.witness_count, 1);
            assert_string_equal(leaf_name(&scene, scene.last.witnesses[0].stack), "hold");
        }
    }
    assert_true(scene.log.length > expected.length * 3 / 4);
    spend(&scene, 100, IDLE);
    assert_string_equal(finish(&scene), expected.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cause_is_told_from_the_frames),
        cmocka_unit_test(counters_explain_what_a_stripped_runtime_does_not),
        cmocka_unit_test(a_freeze_that_recurs_and_takes_most_of_the_time_is_not_the_idle_wait),
        cmocka_unit_test(work_spread_over_many_stacks_outweighs_one_that_recurs),
        cmocka_unit_test(a_nested_loop_is_idle_too),
        cmocka_unit_test(an_event_queue_is_idle_by_whatever_way_it_is_reached),
        cmocka_unit_test(start_up_and_shutdown_are_no_stalls_but_a_hang_is),
        cmocka_unit_test(a_busy_thread_has_no_idle_wait_unless_one_is_named),
        cmocka_unit_test(a_thread_that_is_stuck_from_the_first_needs_no_idle_wait),
        cmocka_unit_test(a_stall_is_split_by_cause),
        cmocka_unit_test(a_request_to_a_server_is_not_the_idle_wait),
        cmocka_unit_test(a_pause_in_the_sampling_is_no_stall),
        cmocka_unit_test(sweeps_keep_the_table_small_and_change_no_result),
        cmocka_unit_test(every_stall_of_a_long_run_is_found_with_its_witness),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
