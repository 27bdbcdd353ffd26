#include "analysis/stalls/finder.h"

#include "analysis/stalls/idle.h"
#include "analysis/stalls/stretch.h"
#include "base/alloc.h"
#include "base/util.h"
#include "profile/thread_filter.h"

/* Nothing tells of a thread's end but its silence. */
#define SILENCE_OF_AN_END (30 * SECOND)
/* A program may take this long to tidy up before that counts as a hang. */
#define SHUTDOWN_TIME (2 * SECOND)

struct watch {
    uint32_t thread;
    uint32_t name; /* When the filter was last asked. */
    bool is_watched;
    bool is_incidental; /* A child process, which may be no more than a tool. */
    struct idle_election election;
    uint32_t idle_stack;
    VECTOR(struct sample) pending; /* Samples wait for the choice of the idle wait, and for the counters. */
    uint64_t first_time, last_time;
    uint64_t judged_time; /* Of the last sample that has left `pending`. */
    bool is_starting;
    struct stretch stretch;
    uint32_t last_place; /* Remembers the answer for a nested loop. */
    bool last_place_is_idle;
};

struct stall_finder {
    struct profile_sink sink;
    const struct profile *profile;
    const struct stall_options *options;
    regex_t idle;
    struct stall_stacks stacks;
    struct stall_history history;
    struct map watches; /* By thread. */
    uint64_t first_time;
    size_t sample_count, watched_count;
};

static void watch_destroy(struct watch *watch)
{
    idle_election_deinit(&watch->election);
    vector_deinit(&watch->pending);
    stretch_deinit(&watch->stretch);
    free(watch);
}

static void close_stretch(struct stall_finder *finder, struct watch *watch, uint64_t end, bool has_ended)
{
    struct stretch *stretch = &watch->stretch;
    if (stretch->path_weights.count && !watch->is_starting && end >= stretch->start + finder->options->over) {
        struct stall stall = {.start = stretch->start,
                              .duration = end - stretch->start,
                              .thread = watch->thread,
                              .was_under_way = stretch->start <= watch->first_time,
                              .has_ended = has_ended};
        stretch_explain(stretch, &finder->stacks, &finder->history, &stall);
        if (has_ended || stall.duration >= SHUTDOWN_TIME ||
            !stall_stacks_shut_down(&finder->stacks, stall.stack, watch->idle_stack))
            finder->options->listener->stall(finder->options->listener, &stall);
    }
    stretch_deinit(stretch);
}

static void set_idle_wait(struct stall_finder *finder, struct watch *watch, uint32_t stack)
{
    struct stall_listener *listener = finder->options->listener;
    watch->idle_stack = stack;
    watch->last_place = 0;
    watch->last_place_is_idle = false;
    if (listener->idle_wait)
        listener->idle_wait(listener, watch->thread, stack);
}

static bool is_idle(struct stall_finder *finder, struct watch *watch, const struct sample *sample)
{
    if (finder->options->idle)
        return stall_stacks_match_idle(&finder->stacks, sample);
    uint32_t place = stall_stacks_facts(&finder->stacks, sample->stack).place;
    if (place != watch->last_place) {
        watch->last_place = place;
        watch->last_place_is_idle =
            stall_stacks_wait_alike(&finder->stacks, sample->stack, watch->idle_stack);
    }
    return watch->last_place_is_idle;
}

/* A change is put halfway between two samples; but a long gap in the sampling is not made into a stall. */
static void judge(struct stall_finder *finder, struct watch *watch, const struct sample *sample)
{
    uint64_t period = finder->profile->settings.period;
    uint64_t gap = sample->time - MIN(watch->judged_time, sample->time), margin = MIN(gap / 2, 4 * period);
    if (is_idle(finder, watch, sample)) {
        close_stretch(finder, watch, watch->judged_time + margin, true);
        watch->is_starting = false;
    } else {
        if (!watch->stretch.path_weights.count)
            watch->stretch.start = sample->time - margin;
        stretch_add(&watch->stretch, &finder->stacks, sample);
    }
    watch->judged_time = sample->time;
}

static void choose_idle_wait(struct stall_finder *finder, struct watch *watch, bool is_last_chance)
{
    const struct idle_candidate *winner =
        idle_election_winner(&watch->election, is_last_chance && !watch->idle_stack && !watch->is_incidental);
    if (!winner || winner->stack == watch->idle_stack)
        return;
    /* What was being added up as a stall turns out to be the idle wait. */
    if (watch->idle_stack)
        stretch_deinit(&watch->stretch);
    set_idle_wait(finder, watch, winner->stack);
}

/* Judges the samples up to a time. Without an idle wait they are kept; or dropped, where they must go. */
static void advance(struct stall_finder *finder, struct watch *watch, uint64_t until, bool must_drain)
{
    choose_idle_wait(finder, watch, must_drain);
    if (!watch->idle_stack && !finder->options->idle && !must_drain)
        return;
    size_t kept = 0;
    vector_for_each (sample, &watch->pending) {
        if (sample->time > until)
            watch->pending.items[kept++] = *sample;
        else if (watch->idle_stack || finder->options->idle)
            judge(finder, watch, sample);
    }
    watch->pending.count = kept;
    if (!kept)
        vector_deinit(&watch->pending);
}

static void end_watch(struct stall_finder *finder, struct watch *watch)
{
    advance(finder, watch, UINT64_MAX, true);
    if (watch->idle_stack)
        close_stretch(finder, watch, watch->judged_time + finder->profile->settings.period / 2, false);
    else if (watch->is_watched && !watch->is_incidental &&
             watch->last_time >= watch->first_time + finder->options->over)
        set_idle_wait(finder, watch, 0);
    map_remove(&finder->watches, watch->thread);
    watch_destroy(watch);
}

static void run_round(struct stall_finder *finder, bool must_drain, bool is_end)
{
    VECTOR(uint64_t) threads = {0};
    map_for_each (entry, &finder->watches)
        vector_push(&threads, entry->key);
    vector_sort(&threads, compare_leading_key);
    uint64_t now = finder->history.latest, until = now - MIN(now, STALL_COUNTER_DELAY);
    vector_for_each (thread, &threads) {
        struct watch *watch = map_get_pointer(&finder->watches, *thread);
        if (is_end || watch->last_time + SILENCE_OF_AN_END < now)
            end_watch(finder, watch);
        else if (watch->pending.count >= STALL_HISTORY_SAMPLES)
            advance(finder, watch, UINT64_MAX, true);
        else if (watch->pending.count)
            advance(finder, watch, until, must_drain);
    }
    vector_deinit(&threads);
}

static struct watch *find_watch(struct stall_finder *finder, const struct sample *sample)
{
    const struct profile_thread *thread = &finder->profile->threads.items[sample->thread];
    struct watch *watch = map_get_pointer(&finder->watches, sample->thread);
    if (!watch) {
        watch = xcalloc(1, sizeof *watch);
        *watch = (struct watch){.thread = sample->thread,
                                .name = UINT32_MAX,
                                .first_time = sample->time,
                                .judged_time = sample->time};
        map_put_pointer(&finder->watches, sample->thread, watch);
        /* What comes before the first idle wait is start-up, where the thread is seen from its start. */
        watch->is_starting =
            finder->options->from_launch ||
            sample->time > finder->first_time + MAX(100 * MILLISECOND, 4 * finder->profile->settings.period);
    }
    if (!watch->is_watched && watch->name != thread->name) {
        const char *const *patterns = finder->options->threads;
        watch->name = thread->name;
        watch->is_watched = patterns ? thread_filter_matches(patterns, thread->id, thread->is_main,
                                                             profile_string(finder->profile, thread->name))
                                     : thread->is_main;
        watch->is_incidental = !patterns && thread->pid != finder->profile->threads.items[0].pid;
        finder->watched_count += watch->is_watched;
    }
    watch->last_time = sample->time;
    return watch;
}

static struct error *add_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct stall_finder *finder = CONTAINER_OF(sink, struct stall_finder, sink);
    finder->first_time = finder->sample_count ? finder->first_time : sample->time;
    stall_history_add_sample(&finder->history, sample);
    struct watch *watch = find_watch(finder, sample);
    if (watch->is_watched)
        vector_push(&watch->pending, *sample);
    if (watch->is_watched && !finder->options->idle)
        idle_election_add(&watch->election, &finder->stacks, sample);
    else if (watch->is_watched && !watch->idle_stack && stall_stacks_match_idle(&finder->stacks, sample))
        set_idle_wait(finder, watch, sample->stack);
    /* Samples are judged while the history still has the other threads' of the same time. */
    if (++finder->sample_count % (STALL_HISTORY_SAMPLES / 2) == 0)
        run_round(finder, true, false);
    return NULL;
}

static struct error *add_reading(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct stall_finder *finder = CONTAINER_OF(sink, struct stall_finder, sink);
    stall_history_add_reading(&finder->history, reading);
    return NULL;
}

struct error *stall_finder_create(const struct profile *profile, const struct stall_options *options,
                                  struct stall_finder **created)
{
    struct stall_finder *finder = xcalloc(1, sizeof *finder);
    *finder = (struct stall_finder){
        .sink = {add_sample, add_reading}, .profile = profile, .options = options, .stacks.profile = profile};
    int fault = options->idle ? regcomp(&finder->idle, options->idle, REG_EXTENDED | REG_NOSUB) : 0;
    if (fault) {
        char reason[128];
        regerror(fault, &finder->idle, reason, sizeof reason);
        free(finder);
        return error_usage("--idle '%s': %s; put a backslash before brackets that are part of a name",
                           options->idle, reason);
    }
    finder->stacks.idle = options->idle ? &finder->idle : NULL;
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
    if (finder->options->idle)
        regfree(&finder->idle);
    stall_stacks_deinit(&finder->stacks);
    stall_history_deinit(&finder->history);
    free(finder);
}

struct profile_sink *stall_finder_sink(struct stall_finder *finder)
{
    return &finder->sink;
}

void stall_finder_catch_up(struct stall_finder *finder)
{
    run_round(finder, false, false);
}

void stall_finder_keep_stacks(struct stall_finder *finder, struct stack_compaction *compaction)
{
    stall_stacks_deinit(&finder->stacks);
    stall_history_keep_stacks(&finder->history, compaction);
    map_for_each (entry, &finder->watches) {
        struct watch *watch = map_pointer(entry);
        watch->idle_stack = stack_compaction_keep(compaction, watch->idle_stack);
        watch->last_place = 0;
        watch->last_place_is_idle = false;
        vector_for_each (sample, &watch->pending)
            sample->stack = stack_compaction_keep(compaction, sample->stack);
        idle_election_keep_stacks(&watch->election, &finder->stacks, compaction);
        stretch_keep_stacks(&watch->stretch, &finder->stacks, compaction);
    }
    /* Samples that wait for an idle wait would hold on to their stacks through the next sweep too. */
    run_round(finder, true, false);
}

size_t stall_finder_finish(struct stall_finder *finder)
{
    run_round(finder, true, true);
    return finder->watched_count;
}
