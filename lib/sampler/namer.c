#include "sampler/namer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"
#include "sampler/module_frames.h"

struct named_module {
    struct object *object; /* This thread's handle, or NULL. */
    uint32_t id;           /* In the profile; 0 until it is opened. */
    uint64_t nameless_weight;
};

struct named_location {
    uint32_t first, count; /* In `frames`. */
    uint32_t module;       /* Its index + 1, or 0. */
    bool is_code, is_nameless;
};

struct level {
    uint32_t location, stack;
    uint64_t weight_before; /* The thread's when this frame was entered. */
};

struct named_thread {
    uint32_t id;
    VECTOR(struct level) levels;
    uint64_t weight;
};

struct namer {
    struct profile *profile;
    uint64_t start_time;
    struct warnings *warnings;
    struct string_table given_warnings;
    VECTOR(struct named_module) modules;
    VECTOR(struct named_location) locations;
    frame_id_vector frames;
    VECTOR(struct named_thread) threads;
    struct time_split split;
    uint64_t observations, samples, whole_samples, frame_weight, nameless_weight;
};

struct namer *namer_create(struct profile *profile, uint64_t start_time, struct warnings *warnings)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    *namer = (struct namer){.profile = profile, .start_time = start_time, .warnings = warnings};
    time_split_init(&namer->split, profile);
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    vector_for_each (module, &namer->modules)
        object_destroy(module->object);
    vector_for_each (thread, &namer->threads)
        vector_deinit(&thread->levels);
    time_split_deinit(&namer->split);
    string_table_deinit(&namer->given_warnings);
    vector_deinit(&namer->modules);
    vector_deinit(&namer->locations);
    vector_deinit(&namer->frames);
    vector_deinit(&namer->threads);
    free(namer);
}

static struct named_module *open_module(struct namer *namer, const struct module *module)
{
    while (namer->modules.count <= module->index)
        vector_push(&namer->modules, {0});
    struct named_module *named = &namer->modules.items[module->index];
    if (!named->id) {
        const struct object *object = module->object;
        named->object = object->ops->clone(object);
        named->id =
            profile_add_module(namer->profile, module->path, object->build_id ? object->build_id : "");
    }
    return named;
}

static void name_location(struct namer *namer, const struct event *event)
{
    static const uint8_t frame_kinds[] = {[LOCATION_NATIVE] = FRAME_NATIVE,
                                          [LOCATION_MANAGED] = FRAME_MANAGED,
                                          [LOCATION_WAIT] = FRAME_WAIT,
                                          [LOCATION_MARKER] = FRAME_MARKER};
    const struct module *module = event->location.module;
    struct frame frame = {.kind = frame_kinds[event->location.kind]};
    size_t first = namer->frames.count;
    if (module) {
        const struct named_module *named = open_module(namer, module);
        frame.module = named->id;
        frame.address = event->location.address;
        module_frames_add(namer->profile, named->object, frame, &namer->frames);
    } else {
        frame.name = profile_add_string(namer->profile, event->text);
        frame.nameless = strcmp(event->text, UNKNOWN_FRAME_NAME) == 0;
        vector_push(&namer->frames, profile_add_frame(namer->profile, &frame));
    }
    bool is_nameless = namer->profile->frames.items[namer->frames.items[first]].nameless;
    vector_push(&namer->locations,
                {(uint32_t)first, (uint32_t)(namer->frames.count - first), module ? module->index + 1 : 0,
                 event->location.kind <= LOCATION_MANAGED || is_nameless, is_nameless});
}

static void name_thread(struct namer *namer, const struct event *event)
{
    if (event->thread.number == namer->threads.count) {
        struct profile_thread thread = {
            .pid = event->thread.pid, .id = event->thread.id, .is_main = event->thread.is_main};
        thread.name = profile_add_string(namer->profile, event->text);
        vector_push(&namer->threads, {profile_add_thread(namer->profile, &thread)});
    } else {
        profile_rename_thread(namer->profile, namer->threads.items[event->thread.number].id, event->text);
    }
}

/* A frame is counted as it is left, so that a sample costs only what changed. */
static void leave_levels(struct namer *namer, struct named_thread *thread, size_t kept)
{
    for (; thread->levels.count > kept; thread->levels.count--) {
        const struct level *level = &vector_last(&thread->levels);
        const struct named_location *location = &namer->locations.items[level->location];
        uint64_t weight = thread->weight - level->weight_before;
        namer->frame_weight += location->is_code ? weight : 0;
        namer->nameless_weight += location->is_nameless ? weight : 0;
        if (location->is_nameless && location->module)
            namer->modules.items[location->module - 1].nameless_weight += weight;
    }
}

static uint64_t since_start(const struct namer *namer, uint64_t time)
{
    return time > namer->start_time ? time - namer->start_time : 0;
}

static struct sample build_sample(struct namer *namer, const struct event *event, const uint32_t *added)
{
    static const uint8_t states[] = {[RUN_STATE_RUNNING] = THREAD_RUNNING,
                                     [RUN_STATE_SLEEPING] = THREAD_SLEEPING,
                                     [RUN_STATE_UNINTERRUPTIBLE] = THREAD_UNINTERRUPTIBLE,
                                     [RUN_STATE_STOPPED] = THREAD_STOPPED};
    struct named_thread *thread = &namer->threads.items[event->sample.thread];
    leave_levels(namer, thread, event->sample.kept);
    uint32_t stack = thread->levels.count ? vector_last(&thread->levels).stack : 0;
    for (uint32_t i = 0; i < event->sample.added; i++) {
        const struct named_location *location = &namer->locations.items[added[i]];
        for (uint32_t frame = location->first; frame < location->first + location->count; frame++)
            stack = profile_add_stack(namer->profile, stack, namer->frames.items[frame]);
        vector_push(&thread->levels, {added[i], stack, thread->weight});
    }
    uint32_t weight = event->sample.weight;
    thread->weight += weight;
    namer->observations++;
    namer->samples += weight;
    namer->whole_samples += event->sample.is_whole ? weight : 0;
    return (struct sample){.time = since_start(namer, event->sample.time),
                           .thread = thread->id,
                           .stack = stack,
                           .weight = weight,
                           .state = states[event->sample.state]};
}

static struct error *pass_on_counter(struct namer *namer, const struct event *event,
                                     struct profile_sink *sink)
{
    struct counter_reading reading = {since_start(namer, event->counter.time), event->counter.pid,
                                      profile_add_string(namer->profile, event->text), event->counter.value};
    return sink->counter ? sink->counter(sink, &reading) : NULL;
}

static void warn_once(struct namer *namer, const char *message)
{
    uint32_t known = string_table_count(&namer->given_warnings);
    if (string_table_add(&namer->given_warnings, message) == known)
        warnings_add(namer->warnings, "%s", message);
}

struct error *namer_process(struct namer *namer, const struct batch *batch, struct profile_sink *sink)
{
    size_t used = 0;
    vector_for_each (event, &batch->events) {
        if (event->type == EVENT_SAMPLE) {
            struct sample sample =
                build_sample(namer, event, event->sample.added ? batch->locations.items + used : NULL);
            used += event->sample.added;
            TRY(namer->split.sink.sample(&namer->split.sink, &sample));
            TRY(sink->sample(sink, &sample));
        } else if (event->type == EVENT_LOCATION) {
            name_location(namer, event);
        } else if (event->type == EVENT_THREAD) {
            name_thread(namer, event);
        } else if (event->type == EVENT_THREAD_END) {
            struct named_thread *thread = &namer->threads.items[event->thread.number];
            leave_levels(namer, thread, 0);
            vector_deinit(&thread->levels);
        } else if (event->type == EVENT_COUNTER) {
            TRY(pass_on_counter(namer, event, sink));
        } else {
            warn_once(namer, event->text);
        }
    }
    return NULL;
}

void namer_keep_stacks(struct namer *namer, struct stack_sweep *sweep)
{
    activity_cache_deinit(&namer->split.cache);
    vector_for_each (thread, &namer->threads)
        vector_for_each (level, &thread->levels)
            level->stack = stack_sweep_keep(sweep, level->stack);
}

void namer_summarize(const struct namer *namer, struct sampler_summary *summary)
{
    summary->split = &namer->split;
    summary->observations = namer->observations;
    summary->samples = namer->samples;
    summary->whole_samples = namer->whole_samples;
    summary->threads = namer->threads.count;
    summary->frames = namer->frame_weight;
    summary->nameless_frames = namer->nameless_weight;
    uint64_t most = 0;
    vector_for_each (module, &namer->modules) {
        if (module->nameless_weight <= most)
            continue;
        most = module->nameless_weight;
        summary->least_named_module =
            profile_string(namer->profile, namer->profile->modules.items[module->id].path);
    }
}
