#include "cmd/output/dump.h"
#include "base/wait_kind.h"
#include "cmd/session.h"

/* Where a thread waits for another, the blocked ones are read again a moment later. */
struct reading {
    uint64_t order; /* The main thread is first, and the rest follow by id. */
    struct sample sample;
    size_t first, last; /* The numbers of the first and the last sample with its lock and owner. */
    bool has_moved;
};

struct readings {
    struct profile_sink sink;
    struct profile profile;
    VECTOR(struct reading) list;
    struct map indexes; /* From a thread to its place in the list + 1. */
    size_t sample_count;
};

static void readings_deinit(struct readings *readings)
{
    vector_deinit(&readings->list);
    map_deinit(&readings->indexes);
    profile_deinit(&readings->profile);
}

/* A collection takes a thread out of its wait and into a signal handler, which contradicts nothing. */
static struct error *keep_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct readings *readings = CONTAINER_OF(sink, struct readings, sink);
    uint64_t *index = map_slot(&readings->indexes, sample->thread);
    size_t number = readings->sample_count++;
    if (!*index) {
        vector_push(&readings->list, {.sample = *sample, .first = number, .last = number});
        *index = readings->list.count;
        return NULL;
    }
    struct reading *reading = &readings->list.items[*index - 1];
    bool is_suspended = stack_roles(&readings->profile, sample->stack) & (ROLE_GC | ROLE_SUSPENDED);
    reading->has_moved |= reading->sample.owner && sample->lock != reading->sample.lock && !is_suspended;
    if (!sample->owner)
        return NULL;
    if (!reading->sample.owner)
        *reading = (struct reading){.sample = *sample, .first = number, .last = number};
    else if (sample->lock == reading->sample.lock && sample->owner == reading->sample.owner)
        reading->last = number;
    else
        reading->has_moved = true;
    return NULL;
}

/* A runtime's sleep may be made of a condition, which is of no interest. */
static bool is_only_sleeping(const struct profile *profile, const struct sample *sample)
{
    return sample->lock &&
           !wait_kind_has_owner(profile_string(profile, profile->locks.items[sample->lock].kind)) &&
           (stack_roles(profile, sample->stack) & ROLE_SLEEP);
}

/* Each thread must have been seen in its wait both before and after one moment that is the same for all. */
static void keep_confirmed(const struct readings *readings, deadlock_vector *deadlocks)
{
    deadlock_vector unconfirmed = {0};
    size_t kept = 0;
    vector_for_each (deadlock, deadlocks) {
        size_t first = 0, last = SIZE_MAX;
        vector_for_each (sample, &deadlock->cycle) {
            const struct reading *reading =
                &readings->list.items[*map_find(&readings->indexes, sample->thread) - 1];
            first = MAX(first, reading->first);
            last = MIN(last, reading->last);
        }
        if (first < last)
            deadlocks->items[kept++] = *deadlock;
        else
            vector_push(&unconfirmed, *deadlock);
    }
    deadlocks->count = kept;
    deadlocks_deinit(&unconfirmed);
}

static void sort_readings(struct readings *readings)
{
    vector_for_each (reading, &readings->list) {
        const struct profile_thread *thread = &readings->profile.threads.items[reading->sample.thread];
        reading->order = thread->is_main ? 0 : (uint64_t)thread->id + 1;
    }
    vector_sort(&readings->list, compare_leading_key);
    for (size_t i = 0; i < readings->list.count; i++)
        *map_slot(&readings->indexes, readings->list.items[i].sample.thread) = i + 1;
}

static void print(const struct options *options, const struct readings *readings)
{
    const struct profile *profile = &readings->profile;
    struct dump dump = {.profile = profile};
    sample_vector steady = {0};
    vector_for_each (reading, &readings->list) {
        vector_push(&dump.threads, reading->sample);
        if (is_only_sleeping(profile, &reading->sample))
            vector_last(&dump.threads).lock = 0;
        if (!reading->has_moved)
            vector_push(&steady, reading->sample);
    }
    dump.deadlocks = deadlocks_find(profile, &steady);
    if (!options->core)
        keep_confirmed(readings, &dump.deadlocks);
    if (!options->threads.count)
        dump.exhausted_pool = thread_groups_of_exhausted_pool(profile, &dump.threads);
    if (options_has(options, OPTION_GROUP))
        dump.groups = thread_groups_find(profile, &dump.threads);
    (options_has(options, OPTION_JSON) ? dump_print_json : dump_print_text)(&dump);
    vector_deinit(&steady);
    vector_deinit(&dump.threads);
    deadlocks_deinit(&dump.deadlocks);
    thread_groups_deinit(&dump.exhausted_pool);
    thread_groups_deinit(&dump.groups);
}

static struct error *run(const struct options *options, int *status)
{
    CLEANUP(readings_deinit) struct readings readings = {.sink = {.sample = keep_sample}};
    profile_init(&readings.profile);
    struct session_hooks hooks = {.sink = &readings.sink, .result_on_stdout = true, .snapshot = true};
    TRY(session_run(options, &readings.profile, &hooks, status));
    if (!readings.list.count && options->core)
        return error_create("no thread in %s matches -t; leave it out to list them", options->core);
    if (!readings.list.count)
        return error_create(options->threads.count
                                ? "no thread of process %d matches -t; leave it out to list them"
                                : "process %d ended before it could be read",
                            options->pid);
    sort_readings(&readings);
    print(options, &readings);
    return NULL;
}

const struct command dump_command = {
    .name = "dump",
    .operands = "[options] (-p PID | --core FILE)",
    .summary = "Print every thread's stack, now",
    .details = "Stacks are printed innermost frame first. Blocked threads are read without being woken.\n"
               "Each says what it waits for and who holds that. Deadlocks come last.",
    .options = OPTION_PID | OPTION_CORE | OPTION_SAVE_REPLAY | OPTION_THREAD | OPTION_ENGINE | OPTION_UNWIND |
               OPTION_MONO | OPTION_RUNTIMES | OPTION_SYMBOLS | OPTION_GROUP | OPTION_JSON,
    .run = run,
};
