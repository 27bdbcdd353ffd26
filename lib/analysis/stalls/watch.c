#include "analysis/stalls/watch.h"

#include "base/util.h"

/* A program may take this long to tidy up before that counts as a hang. */
#define SHUTDOWN_TIME (2 * SECOND)
/* After this long without a wait, a thread is said to have none so far. */
#define BUSY_TIME (3 * SECOND)
/* A wait that has lasted this long is likely to last, and its end need not be timed closely. */
#define SETTLING_TIME (2 * SECOND)
/* A loop that is busier could be met at work several times in a row, if it were sampled seldom. */
#define CALM_BUSY_SHARE 0.25
#define BUSY_SHARE_STEP 0.05
enum { MAX_REVISIONS = 2, LONGEST_MARGIN = 4 };

static uint64_t period_of(const struct watch *watch)
{
    return watch->context->stacks.profile->settings.period;
}

static bool knows_idle_wait(const struct watch *watch)
{
    return watch->idle_stack || watch->context->options->idle;
}

void watch_destroy(struct watch *watch)
{
    idle_election_deinit(&watch->election);
    vector_deinit(&watch->pending);
    stretch_deinit(&watch->stretch);
    turns_deinit(&watch->turns);
    free(watch);
}

/* In a wait that cannot be an idle one, whatever else is known. Tools and start-ups do wait for their output.
 */
static bool is_stuck(struct watch *watch, const struct sample *sample)
{
    struct stall_stacks *stacks = &watch->context->stacks;
    return standing_was_hung(&watch->standing, sample) || stall_stacks_wait_for_lock(stacks, sample) ||
           (!watch->is_starting && !watch->is_incidental && stall_stacks_wait_for_output(stacks, sample));
}

/* False where the open stretch is no stall. */
static bool explain_stretch(struct watch *watch, uint64_t end, bool has_ended, struct stall *stall)
{
    struct watch_context *context = watch->context;
    const struct stretch *stretch = &watch->stretch;
    bool has_loop = !watch->is_starting && (watch->idle_stack || (has_ended && context->options->idle));
    if (!stretch->path_weights.count || end < stretch->start + context->options->over ||
        !(has_loop || stretch->was_announced || 2 * stretch->stuck_weight > stretch->total_weight))
        return false;
    *stall = (struct stall){.start = stretch->start,
                            .duration = end - stretch->start,
                            .thread = watch->thread,
                            .was_under_way = stretch->start <= watch->first_time,
                            .has_ended = has_ended};
    stretch_explain(stretch, &context->stacks, &context->history, stall);
    return has_ended || stretch->was_announced || stall->duration >= SHUTDOWN_TIME ||
           !stall_stacks_shut_down(&context->stacks, stall->stack, watch->idle_stack);
}

static void close_stretch(struct watch *watch, uint64_t end, bool has_ended)
{
    struct stall_listener *listener = watch->context->options->listener;
    struct stretch *stretch = &watch->stretch;
    struct stall stall;
    if (explain_stretch(watch, end, has_ended, &stall)) {
        watch->has_reported = true;
        listener->stall(listener, &stall);
    }
    if (listener->turns && stretch->path_weights.count && has_ended && watch->idle_stack &&
        !watch->is_starting && stretch->start > watch->first_time)
        turns_add(&watch->turns, stretch, end - MIN(end, stretch->start), MAX(period_of(watch), 1));
    stretch_deinit(stretch);
    watch->stuck_place = 0;
}

static void set_idle_wait(struct watch *watch, uint32_t stack)
{
    struct stall_listener *listener = watch->context->options->listener;
    watch->idle_stack = stack;
    watch->last_place = 0;
    watch->last_place_is_idle = false;
    if (listener->idle_wait)
        listener->idle_wait(listener, watch->thread, stack);
}

static bool is_idle(struct watch *watch, const struct sample *sample)
{
    struct stall_stacks *stacks = &watch->context->stacks;
    if (!knows_idle_wait(watch))
        return !is_stuck(watch, sample) && !stall_stacks_is_within(stacks, sample->stack, watch->stuck_place);
    /* A thread that has been woken and gets no core is still in its wait. */
    if (sample->is_starved || standing_was_hung(&watch->standing, sample))
        return false;
    if (watch->context->options->idle)
        return stall_stacks_match_idle(stacks, sample);
    uint32_t place = stall_stacks_facts(stacks, sample->stack).place;
    if (place != watch->last_place) {
        watch->last_place = place;
        watch->last_place_is_idle = stall_stacks_wait_alike(stacks, sample->stack, watch->idle_stack);
    }
    return watch->last_place_is_idle;
}

/*
 * A change is put halfway between two samples. A long gap in the sampling is not made into a stall, unless it
 * is there because the thread had no core on which to be sampled.
 */
static void judge(struct watch *watch, const struct sample *sample)
{
    struct stall_stacks *stacks = &watch->context->stacks;
    uint64_t period = period_of(watch), gap = sample->time - MIN(watch->judged_time, sample->time);
    uint64_t margin = MIN(gap / 2, LONGEST_MARGIN * period);
    if (is_idle(watch, sample)) {
        close_stretch(watch, watch->judged_time + margin, true);
        watch->is_starting &= !knows_idle_wait(watch);
    } else {
        if (!watch->stretch.path_weights.count)
            watch->stretch.start = sample->time - (sample->is_starved ? gap - MIN(gap, period) / 2 : margin);
        stretch_add(&watch->stretch, stacks, sample);
        if (is_stuck(watch, sample)) {
            watch->stretch.stuck_weight += sample->weight;
            watch->stuck_place = stall_stacks_facts(stacks, sample->stack).place;
        }
    }
    watch->judged_time = sample->time;
}

/* The first choice hid the stalls that were spent in it. The history may still have them. */
static void judge_afresh(struct watch *watch)
{
    const struct watch_context *context = watch->context;
    if (stall_stacks_are_version_1(&context->stacks) || watch->has_reported ||
        watch->revisions == MAX_REVISIONS || context->history.samples.items->time > watch->first_time)
        return;
    watch->revisions++;
    watch->pending.count = 0;
    vector_for_each (sample, &context->history.samples)
        if (sample->thread == watch->thread)
            vector_push(&watch->pending, *sample);
    watch->judged_time = watch->first_time = watch->pending.count ? watch->pending.items->time : 0;
    watch->is_starting = watch->is_seen_from_start;
}

static void choose_idle_wait(struct watch *watch, bool is_last_chance)
{
    if (watch->standing.hang_end == UINT64_MAX)
        idle_election_remove(&watch->election, watch->standing.place);
    const struct idle_candidate *winner =
        idle_election_winner(&watch->election, is_last_chance && !watch->idle_stack && !watch->is_incidental);
    if (!winner || winner->stack == watch->idle_stack)
        return;
    /* What was being added up as a stall turns out to be the idle wait. */
    if (watch->idle_stack) {
        stretch_deinit(&watch->stretch);
        turns_deinit(&watch->turns);
        judge_afresh(watch);
    }
    set_idle_wait(watch, winner->stack);
}

void watch_add(struct watch *watch, const struct sample *sample)
{
    struct stall_stacks *stacks = &watch->context->stacks;
    standing_add(&watch->standing, stacks, sample);
    if (!watch->is_watched)
        return;
    watch->busy_share += BUSY_SHARE_STEP * ((sample->state == THREAD_RUNNING) - watch->busy_share);
    vector_push(&watch->pending, *sample);
    if (!watch->context->options->idle)
        idle_election_add(&watch->election, stacks, sample);
    else if (!watch->idle_stack && stall_stacks_match_idle(stacks, sample))
        set_idle_wait(watch, sample->stack);
}

void watch_advance(struct watch *watch, uint64_t until, bool must_drain)
{
    choose_idle_wait(watch, must_drain);
    if (!knows_idle_wait(watch) && !must_drain && !watch->stretch.path_weights.count)
        return;
    /* Version 1 drops what it cannot judge, and the gap counts towards the next sample's margin. */
    bool can_judge = knows_idle_wait(watch) || !stall_stacks_are_version_1(&watch->context->stacks);
    size_t kept = 0;
    vector_for_each (sample, &watch->pending) {
        if (sample->time > until)
            watch->pending.items[kept++] = *sample;
        else if (can_judge)
            judge(watch, sample);
    }
    watch->pending.count = kept;
    if (!kept)
        vector_deinit(&watch->pending);
}

void watch_catch_up(struct watch *watch, uint64_t until)
{
    const struct stall_options *options = watch->context->options;
    const struct standing *standing = &watch->standing;
    watch_advance(watch, until,
                  !knows_idle_wait(watch) && standing->place &&
                      until >= standing->place_time + options->over && is_stuck(watch, &standing->latest));
    struct stall stall;
    if (options->listener->stall_began && !watch->stretch.was_announced &&
        explain_stretch(watch, watch->judged_time, false, &stall)) {
        watch->stretch.was_announced = true;
        options->listener->stall_began(options->listener, &stall);
    }
    if (!watch->idle_stack && !watch->is_starting && !watch->is_incidental && !watch->was_said_busy &&
        !watch->has_reported && !watch->stretch.was_announced && until >= watch->first_time + BUSY_TIME &&
        !idle_election_winner(&watch->election, true)) {
        watch->was_said_busy = true;
        set_idle_wait(watch, 0);
    }
}

bool watch_is_calm(struct watch *watch)
{
    const struct standing *standing = &watch->standing;
    const struct sample *latest = &standing->latest;
    if (watch->busy_share > CALM_BUSY_SHARE)
        return false;
    if (standing->place &&
        latest->time >= standing->place_time + MAX(SETTLING_TIME, 2 * watch->context->options->over))
        return true;
    return knows_idle_wait(watch) ? is_idle(watch, latest)
                                  : stall_stacks_could_be_idle(&watch->context->stacks, latest);
}

void watch_end(struct watch *watch)
{
    const struct stall_options *options = watch->context->options;
    watch_advance(watch, UINT64_MAX, true);
    close_stretch(watch, watch->judged_time + period_of(watch) / 2, false);
    if (!watch->idle_stack && watch->is_watched && !watch->is_incidental && !watch->has_reported &&
        !watch->was_said_busy && watch->standing.latest.time >= watch->first_time + options->over)
        set_idle_wait(watch, 0);
    struct turn_summary turns;
    if (turns_summarize(&watch->turns, &watch->context->stacks, &turns)) {
        turns.thread = watch->thread;
        options->listener->turns(options->listener, &turns);
    }
}

void watch_keep_stacks(struct watch *watch, struct stack_compaction *compaction)
{
    struct stall_stacks *stacks = &watch->context->stacks;
    watch->idle_stack = stack_compaction_keep(compaction, watch->idle_stack);
    watch->stuck_place =
        stall_stacks_facts(stacks, stack_compaction_keep(compaction, watch->stuck_place)).path;
    watch->last_place = 0;
    watch->last_place_is_idle = false;
    vector_for_each (sample, &watch->pending)
        sample->stack = stack_compaction_keep(compaction, sample->stack);
    standing_keep_stacks(&watch->standing, stacks, compaction);
    idle_election_keep_stacks(&watch->election, stacks, compaction);
    stretch_keep_stacks(&watch->stretch, stacks, compaction);
    turns_keep_stacks(&watch->turns, stacks, compaction);
}
