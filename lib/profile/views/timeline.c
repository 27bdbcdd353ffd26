#include "profile/views/timeline.h"

#include "base/clock.h"
#include "base/util.h"

static bool continues(const struct timeline *timeline, const struct run *run, const struct run *next)
{
    uint64_t period = timeline->profile->settings.period;
    /* Intervals are jittered, so only a wider gap means that the thread had no samples in between. */
    return run->row == next->row && run->state == next->state && run->activity == next->activity &&
           next->first <= run->last + 2 * period;
}

static void add_run(struct timeline *timeline, struct run next)
{
    struct run *runs = timeline->runs.items;
    uint64_t *latest = map_slot(&timeline->thread_runs, timeline->tally->rows.items[next.row].thread);
    if (!*latest || !continues(timeline, &runs[*latest - 1], &next)) {
        uint64_t *alike = map_slot(&timeline->row_runs,
                                   (uint64_t)next.row << 16 | (uint64_t)next.activity << 8 | next.state);
        uint64_t grain = timeline->grain;
        if (!*alike || !grain || runs[*alike - 1].first / grain != next.first / grain) {
            vector_push(&timeline->runs, next);
            *latest = *alike = timeline->runs.count;
            return;
        }
        *latest = *alike;
    }
    struct run *run = &runs[*latest - 1];
    run->first = MIN(run->first, next.first);
    run->last = MAX(run->last, next.last);
    run->weight += next.weight;
}

static void coarsen(struct timeline *timeline)
{
    size_t count = timeline->runs.count;
    timeline->grain = MIN(MAX(timeline->grain * 2, 16 * MILLISECOND), MAX_PROFILE_TIME * 2);
    timeline->runs.count = 0;
    map_deinit(&timeline->thread_runs);
    map_deinit(&timeline->row_runs);
    for (size_t i = 0; i < count; i++)
        add_run(timeline, timeline->runs.items[i]);
}

void timeline_add(struct timeline *timeline, const struct sample *sample, uint8_t activity)
{
    if (!sample->weight)
        return;
    add_run(timeline,
            (struct run){.first = sample->time,
                         .last = sample->time,
                         .weight = sample->weight,
                         .row = tally_add(timeline->tally, sample->thread, sample->stack, sample->weight),
                         .state = sample->state,
                         .activity = activity});
    /* Each distinct stack needs a run, however coarse the grain. */
    size_t limit = timeline->limit + 2 * timeline->row_runs.count;
    if (timeline->runs.count > limit)
        while (timeline->runs.count > limit / 4 * 3 && timeline->grain <= MAX_PROFILE_TIME)
            coarsen(timeline);
}

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    timeline_add(CONTAINER_OF(sink, struct timeline, sink), sample, 0);
    return NULL;
}

void timeline_init(struct timeline *timeline, const struct profile *profile, struct tally *tally)
{
    *timeline = (struct timeline){
        .sink.sample = take_sample, .profile = profile, .tally = tally, .limit = TIMELINE_RUN_LIMIT};
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->runs);
    map_deinit(&timeline->thread_runs);
    map_deinit(&timeline->row_runs);
}
