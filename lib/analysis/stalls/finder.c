#include "analysis/stalls/finder.h"

#include "analysis/stalls/watch.h"
#include "base/alloc.h"
#include "base/util.h"
#include "profile/thread_filter.h"

/* Nothing tells of a thread's end but its silence. */
#define SILENCE_OF_AN_END (30 * SECOND)
#define SURVEY_INTERVAL (50 * MILLISECOND)

struct stall_finder {
    struct profile_sink sink;
    struct watch_context context;
    regex_t idle;
    struct map watches; /* By thread. */
    uint64_t first_time, survey_time;
    bool has_seen_owner, has_seen_worker; /* Since the last survey. */
    size_t sample_count, watched_count;
};

enum round { ROUND_LIVE, ROUND_DRAIN, ROUND_LAST };

/* Threads in the order in which they were first seen, so that reports come in the same order every time. */
static void run_round(struct stall_finder *finder, enum round round)
{
    uint64_t now = finder->context.history.latest, until = now - MIN(now, STALL_COUNTER_DELAY);
    VECTOR(uint64_t) threads = {0};
    map_for_each (entry, &finder->watches) {
        const struct watch *watch = map_pointer(entry);
        if (round == ROUND_LAST || watch->pending.count ||
            watch->standing.latest.time + SILENCE_OF_AN_END < now)
            vector_push(&threads, entry->key);
    }
    vector_sort(&threads, compare_leading_key);
    vector_for_each (thread, &threads) {
        struct watch *watch = map_get_pointer(&finder->watches, *thread);
        if (round == ROUND_LAST || watch->standing.latest.time + SILENCE_OF_AN_END < now) {
            watch_end(watch);
            map_remove(&finder->watches, *thread);
            watch_destroy(watch);
        } else if (watch->pending.count >= STALL_HISTORY_SAMPLES) {
            watch_advance(watch, UINT64_MAX, true);
        } else if (round == ROUND_LIVE) {
            watch_catch_up(watch, until);
        } else {
            watch_advance(watch, until, true);
        }
    }
    vector_deinit(&threads);
}

static int compare_standings(const void *left, const void *right)
{
    return COMPARE((*(struct standing *const *)left)->latest.thread,
                   (*(struct standing *const *)right)->latest.thread);
}

/* Looks at all threads that have had a sample since the survey before. */
static void survey(struct stall_finder *finder)
{
    struct watch_context *context = &finder->context;
    standing_vector threads = {0};
    map_for_each (entry, &finder->watches) {
        struct watch *watch = map_pointer(entry);
        if (watch->standing.latest.time + 2 * context->stacks.profile->settings.period >= finder->survey_time)
            vector_push(&threads, &watch->standing);
    }
    /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
    vector_sort(&threads, compare_standings);
    if (finder->has_seen_owner)
        standings_find_deadlocks(&threads, context->stacks.profile, context->options);
    if (finder->has_seen_worker && context->options->listener->exhausted_pool)
        standings_find_exhausted_pools(&threads, &context->stacks, context->options);
    finder->has_seen_owner = finder->has_seen_worker = false;
    vector_deinit(&threads);
}

static bool is_chosen(const struct profile *profile, const char *const *patterns,
                      const struct profile_thread *thread)
{
    return thread_filter_matches(patterns, thread->id, thread->is_main,
                                 profile_string(profile, thread->name)) ||
           (thread->full_name && thread_filter_matches(patterns, thread->id, thread->is_main,
                                                       profile_string(profile, thread->full_name)));
}

static struct watch *find_watch(struct stall_finder *finder, const struct sample *sample)
{
    const struct profile *profile = finder->context.stacks.profile;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    struct watch *watch = map_get_pointer(&finder->watches, sample->thread);
    if (!watch) {
        /* What comes before the first idle wait is start-up, where the thread is seen from its start. */
        bool is_new =
            finder->context.options->from_launch ||
            sample->time > finder->first_time + MAX(100 * MILLISECOND, 4 * profile->settings.period);
        watch = xcalloc(1, sizeof *watch);
        *watch = (struct watch){.context = &finder->context,
                                .thread = sample->thread,
                                .name = UINT32_MAX,
                                .is_seen_from_start = is_new,
                                .is_starting = is_new,
                                .first_time = sample->time,
                                .judged_time = sample->time};
        map_put_pointer(&finder->watches, sample->thread, watch);
    }
    if (!watch->is_watched && (watch->name != thread->name || watch->full_name != thread->full_name)) {
        const char *const *patterns = finder->context.options->threads;
        watch->name = thread->name;
        watch->full_name = thread->full_name;
        watch->is_watched = patterns ? is_chosen(profile, patterns, thread) : thread->is_main;
        watch->is_incidental = !patterns && thread->pid != profile->threads.items[0].pid;
        finder->watched_count += watch->is_watched;
    }
    return watch;
}

static struct error *add_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct stall_finder *finder = CONTAINER_OF(sink, struct stall_finder, sink);
    struct watch_context *context = &finder->context;
    finder->first_time = finder->sample_count ? finder->first_time : sample->time;
    if (sample->time >= finder->survey_time + SURVEY_INTERVAL) {
        if (finder->has_seen_owner || finder->has_seen_worker)
            survey(finder);
        finder->survey_time = sample->time;
    }
    stall_history_add_sample(&context->history, sample);
    watch_add(find_watch(finder, sample), sample);
    finder->has_seen_owner |= sample->owner != 0;
    finder->has_seen_worker |=
        (stall_stacks_facts(&context->stacks, sample->stack).roles & ROLE_POOL_WORKER) != 0;
    /* Samples are judged while the history still has the other threads' of the same time. */
    if (++finder->sample_count % (STALL_HISTORY_SAMPLES / 2) == 0)
        run_round(finder, ROUND_DRAIN);
    return NULL;
}

static struct error *add_reading(struct profile_sink *sink, const struct counter_reading *reading)
{
    stall_history_add_reading(&CONTAINER_OF(sink, struct stall_finder, sink)->context.history, reading);
    return NULL;
}

struct error *stall_finder_create(const struct profile *profile, const struct stall_options *options,
                                  struct stall_finder **created)
{
    struct stall_finder *finder = xcalloc(1, sizeof *finder);
    *finder = (struct stall_finder){.sink = {.sample = add_sample, .counter = add_reading},
                                    .context = {.options = options, .stacks.profile = profile}};
    int fault = options->idle ? regcomp(&finder->idle, options->idle, REG_EXTENDED | REG_NOSUB) : 0;
    if (fault) {
        char reason[128];
        regerror(fault, &finder->idle, reason, sizeof reason);
        free(finder);
        return error_usage("--idle '%s': %s; put a backslash before brackets that are part of a name",
                           options->idle, reason);
    }
    finder->context.stacks.idle = options->idle ? &finder->idle : NULL;
    *created = finder;
    return NULL;
}

void stall_finder_destroy(struct stall_finder *finder)
{
    if (!finder)
        return;
    map_for_each (entry, &finder->watches)
        watch_destroy(map_pointer(entry));
    map_deinit(&finder->watches);
    if (finder->context.options->idle)
        regfree(&finder->idle);
    stall_stacks_deinit(&finder->context.stacks);
    stall_history_deinit(&finder->context.history);
    free(finder);
}

struct profile_sink *stall_finder_sink(struct stall_finder *finder)
{
    return &finder->sink;
}

void stall_finder_catch_up(struct stall_finder *finder)
{
    run_round(finder, ROUND_LIVE);
}

bool stall_finder_is_calm(struct stall_finder *finder)
{
    map_for_each (entry, &finder->watches) {
        struct watch *watch = map_pointer(entry);
        bool is_alive = watch->standing.latest.time + SECOND > finder->context.history.latest;
        if (watch->is_watched && is_alive && !watch_is_calm(watch))
            return false;
    }
    return true;
}

void stall_finder_keep_stacks(struct stall_finder *finder, struct stack_compaction *compaction)
{
    stall_stacks_deinit(&finder->context.stacks);
    stall_history_keep_stacks(&finder->context.history, compaction);
    map_for_each (entry, &finder->watches)
        watch_keep_stacks(map_pointer(entry), compaction);
    /* Samples that wait for an idle wait would hold on to their stacks through the next sweep too. */
    run_round(finder, ROUND_DRAIN);
}

size_t stall_finder_finish(struct stall_finder *finder)
{
    run_round(finder, ROUND_LAST);
    return finder->watched_count;
}
