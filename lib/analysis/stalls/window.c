#include "analysis/stalls/window.h"

#include "base/util.h"

enum { MOST_PLAYED_SAMPLES = 1 << 20, MAX_RUN_LENGTH = 1 << 30 };
/* Processes come and go, and their counters would pile up. */
enum { MAX_OLD_VALUES = 4096 };

struct sample_run {
    struct sample first;
    uint64_t last_time, count; /* All but the first have a weight of 1. */
};

void sample_window_deinit(struct sample_window *window)
{
    vector_deinit(&window->runs);
    map_deinit(&window->latest_runs);
    vector_deinit(&window->readings);
}

/* A late sample has more weight, and joins a run as that many. A gap with none stays a gap. */
static bool continues(const struct sample_run *run, const struct sample *sample, uint64_t period)
{
    const struct sample *first = &run->first;
    return sample->stack == first->stack && sample->state == first->state && sample->lock == first->lock &&
           sample->owner == first->owner && sample->is_starved == first->is_starved &&
           run->count + sample->weight < MAX_RUN_LENGTH && sample->time >= run->last_time &&
           sample->time - run->last_time <= (sample->weight + 1) * period;
}

void sample_window_add(struct sample_window *window, const struct sample *sample, uint64_t period)
{
    const uint64_t *index = map_find(&window->latest_runs, sample->thread);
    if (index && continues(&window->runs.items[*index], sample, period)) {
        window->runs.items[*index].last_time = sample->time;
        window->runs.items[*index].count += sample->weight;
        return;
    }
    *map_slot(&window->latest_runs, sample->thread) = window->runs.count;
    vector_push(&window->runs, {.first = *sample, .last_time = sample->time, .count = 1});
}

void sample_window_add_reading(struct sample_window *window, const struct counter_reading *reading)
{
    vector_push(&window->readings, *reading);
}

static uint64_t key_of(const struct counter_reading *reading)
{
    return (uint64_t)(uint32_t)reading->pid << 32 | reading->name;
}

/* From each counter to the index of its last reading before that time. */
static struct map find_old_values(const struct sample_window *window, uint64_t before)
{
    struct map indexes = {0};
    for (size_t i = 0; i < window->readings.count && window->readings.items[i].time < before; i++)
        *map_slot(&indexes, key_of(&window->readings.items[i])) = i;
    return indexes;
}

void sample_window_forget(struct sample_window *window, uint64_t before)
{
    size_t kept = 0;
    map_deinit(&window->latest_runs);
    vector_for_each (run, &window->runs) {
        if (run->last_time < before)
            continue;
        *map_slot(&window->latest_runs, run->first.thread) = kept;
        window->runs.items[kept++] = *run;
    }
    window->runs.count = kept;
    CLEANUP(map_deinit) struct map old = find_old_values(window, before);
    kept = 0;
    for (size_t i = 0; i < window->readings.count; i++) {
        const struct counter_reading *reading = &window->readings.items[i];
        if (reading->time >= before || (old.count <= MAX_OLD_VALUES && *map_slot(&old, key_of(reading)) == i))
            window->readings.items[kept++] = *reading;
    }
    window->readings.count = kept;
}

void sample_window_keep_stacks(struct sample_window *window, struct stack_compaction *compaction)
{
    vector_for_each (run, &window->runs)
        run->first.stack = stack_compaction_keep(compaction, run->first.stack);
}

static uint64_t time_of(const struct sample_run *run, uint64_t index)
{
    uint64_t span = run->last_time - run->first.time, steps = MAX(run->count - 1, 1);
    return run->first.time + span / steps * index + span % steps * index / steps;
}

/* How many of its samples come before a time. */
static uint64_t count_before(const struct sample_run *run, uint64_t time)
{
    uint64_t low = 0, high = run->count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (time_of(run, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* One sample or reading, to be put in time order. */
struct cue {
    uint64_t time;
    uint32_t index;  /* Of its run or reading. */
    uint64_t weight; /* 0 for a reading. */
};

typedef VECTOR(struct cue) cue_vector;

static int compare_cues(const void *left_pointer, const void *right_pointer)
{
    const struct cue *left = left_pointer, *right = right_pointer;
    return COMPARE(left->time, right->time) ?: COMPARE(left->index, right->index);
}

static void cue_samples(const struct sample_window *window, uint64_t from, uint64_t to, cue_vector *cues)
{
    uint64_t total = 0;
    vector_for_each (run, &window->runs)
        total += count_before(run, to) - count_before(run, from);
    uint64_t stride = total / MOST_PLAYED_SAMPLES + 1;
    vector_for_each (run, &window->runs) {
        /* A run's first sample stands alone, so that the moment of each change is kept. */
        uint64_t end = count_before(run, to), weight = 1;
        for (uint64_t next = count_before(run, from); next < end;
             next += weight, weight = MIN(stride, end - next))
            vector_push(cues, {.time = time_of(run, next + weight - 1),
                               .index = (uint32_t)(run - window->runs.items),
                               .weight = next ? weight : run->first.weight});
    }
}

struct error *sample_window_play(const struct sample_window *window, uint64_t from, uint64_t to,
                                 struct profile_sink *sink)
{
    cue_vector cues = {0};
    cue_samples(window, from, to, &cues);
    CLEANUP(map_deinit) struct map old = find_old_values(window, from);
    for (size_t i = 0; i < window->readings.count && sink->counter; i++) {
        const struct counter_reading *reading = &window->readings.items[i];
        if (reading->time < from ? *map_slot(&old, key_of(reading)) == i : reading->time < to)
            vector_push(&cues, {.time = MAX(reading->time, from), .index = (uint32_t)i});
    }
    vector_sort(&cues, compare_cues);
    struct error *error = NULL;
    for (size_t i = 0; i < cues.count && !error; i++) {
        const struct cue *cue = &cues.items[i];
        if (cue->weight) {
            struct sample sample = window->runs.items[cue->index].first;
            sample.time = cue->time - from;
            sample.weight = cue->weight;
            error = sink->sample(sink, &sample);
        } else {
            struct counter_reading reading = window->readings.items[cue->index];
            reading.time = cue->time - from;
            error = sink->counter(sink, &reading);
        }
    }
    vector_deinit(&cues);
    return error;
}
