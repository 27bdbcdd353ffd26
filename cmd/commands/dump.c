#include "cmd/output/dump.h"
#include "base/wait_kind.h"
#include "cmd/session.h"

/* Where a thread waits for another, the blocked ones are read again a moment later. */
struct reading {
    struct sample sample;
    unsigned agreements; /* Later readings with the same lock and owner. */
    bool has_moved;
};

struct readings {
    struct profile_sink sink;
    struct profile profile;
    VECTOR(struct reading) list;
    struct map indexes; /* From a thread to its place in the list + 1. */
    bool were_repeated;
};

static void readings_deinit(struct readings *readings)
{
    vector_deinit(&readings->list);
    map_deinit(&readings->indexes);
    profile_deinit(&readings->profile);
}

/* A reading with no owner contradicts nothing: a collection may have had the thread in a signal handler. */
static struct error *keep_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct readings *readings = CONTAINER_OF(sink, struct readings, sink);
    uint64_t *index = map_slot(&readings->indexes, sample->thread);
    if (!*index) {
        vector_push(&readings->list, {.sample = *sample});
        *index = readings->list.count;
        return NULL;
    }
    struct reading *reading = &readings->list.items[*index - 1];
    readings->were_repeated = true;
    if (!sample->owner)
        return NULL;
    if (!reading->sample.owner)
        reading->sample = *sample;
    else if (sample->lock == reading->sample.lock && sample->owner == reading->sample.owner)
        reading->agreements++;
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

static void print(const struct options *options, const struct readings *readings)
{
    const struct profile *profile = &readings->profile;
    struct dump dump = {.profile = profile};
    sample_vector confirmed = {0};
    vector_for_each (reading, &readings->list) {
        vector_push(&dump.threads, reading->sample);
        if (is_only_sleeping(profile, &reading->sample))
            vector_last(&dump.threads).lock = 0;
        if (!readings->were_repeated || (reading->agreements && !reading->has_moved))
            vector_push(&confirmed, reading->sample);
    }
    dump.deadlocks = deadlocks_find(profile, &confirmed);
    if (!options->threads.count)
        dump.exhausted_pool = thread_groups_of_exhausted_pool(profile, &dump.threads);
    if (options_has(options, OPTION_GROUP))
        dump.groups = thread_groups_find(profile, &dump.threads);
    (options_has(options, OPTION_JSON) ? dump_print_json : dump_print_text)(&dump);
    vector_deinit(&confirmed);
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
