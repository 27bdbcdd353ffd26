#include "sampler/namer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"
#include "sampler/module_frames.h"

struct named_module {
    struct object *object; /* This thread's handle, or NULL. */
    bool is_open;
    uint32_t id; /* In the profile. */
    uint64_t nameless_weight;
};

struct named_location {
    uint32_t first, count; /* In `frames`. */
    uint32_t module;       /* Its index + 1, or 0. */
    bool is_code, is_nameless;
};

struct level {
    uint32_t location, stack, depth;
    uint64_t weight_before; /* The thread's when this frame was entered. */
};

struct named_thread {
    uint32_t id;
    bool has_ended;
    VECTOR(struct level) levels;
    uint64_t weight;
};

struct namer {
    struct profile *profile;
    uint64_t start_time;
    const struct sampler_options *options;
    struct role_cache roles;
    struct string_table given_warnings;
    VECTOR(struct named_module) modules;
    VECTOR(struct named_location) locations;
    frame_id_vector frames;
    VECTOR(struct named_thread) threads;
    VECTOR(uint32_t) locks; /* The profile's ids. */
    size_t thread_count;
    struct time_split split;
    struct contention contention;
    uint64_t observations, samples, whole_samples, unsampled, frame_weight, nameless_weight;
};

struct namer *namer_create(struct profile *profile, uint64_t start_time,
                           const struct sampler_options *options)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    *namer = (struct namer){.profile = profile,
                            .start_time = start_time,
                            .options = options,
                            .roles = {.disabled = options->runtimes.disabled}};
    time_split_init(&namer->split, profile);
    contention_init(&namer->contention, profile);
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
    contention_deinit(&namer->contention);
    string_table_deinit(&namer->given_warnings);
    vector_deinit(&namer->modules);
    vector_deinit(&namer->locations);
    vector_deinit(&namer->frames);
    vector_deinit(&namer->threads);
    vector_deinit(&namer->locks);
    role_cache_deinit(&namer->roles);
    free(namer);
}

static struct named_module *named_module(struct namer *namer, uint32_t index)
{
    while (namer->modules.count <= index)
        vector_push(&namer->modules, {0});
    return &namer->modules.items[index];
}

static struct named_module *open_module(struct namer *namer, const struct location *location)
{
    struct named_module *named = named_module(namer, location->module->index);
    if (!named->is_open) {
        const struct object *object = location->object;
        named->is_open = true;
        named->object = object->ops->clone(object);
        named->id = profile_add_module(namer->profile, location->module->path, object->build_id ?: "");
    }
    return named;
}

static void close_module(struct named_module *named)
{
    object_destroy(named->object);
    named->object = NULL;
    named->is_open = false;
}

static void add_named_frame(struct namer *namer, const struct location *location, struct frame frame)
{
    struct profile *profile = namer->profile;
    frame.name = profile_add_string(profile, location->name);
    frame.nameless = strcmp(location->name, UNKNOWN_FRAME_NAME) == 0;
    frame.file = location->file ? profile_add_string(profile, location->file) : 0;
    frame.line = frame.file ? location->line : 0;
    frame.inlined = location->is_inlined;
    frame.is_bytecode = location->bytecode_path;
    if (frame.is_bytecode)
        frame.module = profile_add_module(profile, location->bytecode_path, location->bytecode_id ?: "");
    role_cache_describe_frame(&namer->roles, profile, &frame);
    frame.roles |= location->roles;
    vector_push(&namer->frames, profile_add_frame(profile, &frame));
}

static void name_location(struct namer *namer, const struct location *location)
{
    const struct module *module = location->module;
    struct frame frame = {.kind = location->kind, .address = location->address};
    if (location->runtime)
        frame.runtime = profile_add_string(namer->profile, location->runtime->title);
    size_t first = namer->frames.count;
    if (module) {
        const struct named_module *named = open_module(namer, location);
        frame.module = named->id;
        module_frames_add(namer->profile, named->object, frame, &namer->roles, &namer->frames);
    } else {
        add_named_frame(namer, location, frame);
    }
    bool is_nameless = namer->profile->frames.items[namer->frames.items[first]].nameless;
    vector_push(&namer->locations, {.first = (uint32_t)first,
                                    .count = (uint32_t)(namer->frames.count - first),
                                    .module = module ? module->index + 1 : 0,
                                    .is_code = frame_kind_is_code(frame.kind) || is_nameless,
                                    .is_nameless = is_nameless});
}

static void name_process(struct namer *namer, const struct event *event)
{
    struct profile *profile = namer->profile;
    const struct profile_process *old = profile_find_process(profile, event->process.pid);
    AUTO_FREE char *program = xstrndup(event->text, strcspn(event->text, " "));
    struct profile_process process = {
        .pid = event->process.pid,
        .name = old && old->name ? old->name : profile_add_string(profile, path_basename(program)),
        .command = profile_add_string(profile, event->text),
        .arch = profile_add_string(profile, event->process.arch)};
    profile_set_process(profile, &process);
}

/* A process has the name of its first thread, as in ps. */
static void rename_process(struct profile *profile, const struct profile_thread *main_thread)
{
    const struct profile_process *old = profile_find_process(profile, main_thread->pid);
    struct profile_process process = old ? *old : (struct profile_process){.pid = main_thread->pid};
    process.name = main_thread->name;
    profile_set_process(profile, &process);
}

static void name_thread(struct namer *namer, const struct event *event)
{
    struct profile *profile = namer->profile;
    bool is_new_number = event->thread.number == namer->threads.count;
    if (is_new_number)
        vector_push(&namer->threads, {.has_ended = true});
    struct named_thread *named = &namer->threads.items[event->thread.number];
    if (named->has_ended) {
        struct profile_thread added = {
            .pid = event->thread.pid, .id = event->thread.id, .is_main = event->thread.is_main};
        bool reuses_row = !is_new_number && namer->options->forgets_ended_threads;
        *named = (struct named_thread){.id = reuses_row ? named->id : profile_add_thread(profile, &added)};
        profile->threads.items[named->id] = added;
        namer->thread_count++;
    }
    uint32_t name = profile_add_string(profile, event->text);
    struct profile_thread *thread = &profile->threads.items[named->id];
    *(event->type == EVENT_THREAD ? &thread->name : &thread->full_name) = name;
    /* A collector's threads can have all the samples, and no frame that tells whose they are. */
    const struct runtime_ops *runtime = role_cache_describe_thread(&namer->roles, profile, thread);
    if (runtime && !namer->split.runtime)
        namer->split.runtime = profile_add_string(profile, runtime->title);
    if (thread->is_main)
        rename_process(profile, thread);
}

static void name_lock(struct namer *namer, const struct event *event)
{
    struct profile_lock lock = {.address = event->lock.address,
                                .pid = event->lock.pid,
                                .kind = profile_add_string(namer->profile, event->lock.kind),
                                .object = profile_add_string(namer->profile, event->text)};
    vector_push(&namer->locks, profile_add_lock(namer->profile, &lock));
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

static void end_thread(struct namer *namer, struct named_thread *thread)
{
    const struct profile_thread *row = &namer->profile->threads.items[thread->id];
    leave_levels(namer, thread, 0);
    vector_deinit(&thread->levels);
    thread->has_ended = true;
    if (namer->options->forgets_ended_threads && row->is_main)
        profile_remove_process(namer->profile, row->pid);
}

/* No reader takes a deeper stack, so its innermost frames give way to a mark. */
static uint32_t add_frame_within_limit(struct profile *profile, uint32_t stack, uint32_t frame,
                                       uint32_t *depth)
{
    if (*depth == MAX_STACK_DEPTH)
        return stack;
    if (++*depth == MAX_STACK_DEPTH)
        frame = profile_add_frame(
            profile,
            &(struct frame){.name = profile_add_string(profile, TRUNCATED_FRAME_NAME), .kind = FRAME_MARKER});
    return profile_add_stack(profile, stack, frame);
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
    uint32_t depth = thread->levels.count ? vector_last(&thread->levels).depth : 0;
    for (uint32_t i = 0; i < event->sample.added; i++) {
        const struct named_location *location = &namer->locations.items[added[i]];
        for (uint32_t frame = location->first; frame < location->first + location->count; frame++)
            stack = add_frame_within_limit(namer->profile, stack, namer->frames.items[frame], &depth);
        vector_push(&thread->levels,
                    {.location = added[i], .stack = stack, .depth = depth, .weight_before = thread->weight});
    }
    uint64_t weight = event->sample.weight;
    thread->weight += weight;
    namer->observations += !event->sample.is_unsampled;
    namer->samples += weight;
    namer->unsampled += event->sample.is_unsampled ? weight : 0;
    namer->whole_samples += event->sample.is_whole ? weight : 0;
    return (struct sample){.time = since_start(namer, event->sample.time),
                           .thread = thread->id,
                           .stack = stack,
                           .weight = weight,
                           .lock = event->sample.lock ? namer->locks.items[event->sample.lock - 1] : 0,
                           .owner = event->sample.owner,
                           .state = states[event->sample.state],
                           .is_starved = event->sample.is_starved};
}

static struct error *pass_on_counter(struct namer *namer, const struct event *event,
                                     struct profile_sink *sink)
{
    struct counter_reading reading = event->counter;
    reading.time = since_start(namer, reading.time);
    reading.name = profile_add_string(namer->profile, event->text);
    return sink->counter ? sink->counter(sink, &reading) : NULL;
}

static void warn_once(struct namer *namer, const char *message)
{
    uint32_t known = string_table_count(&namer->given_warnings);
    if (string_table_add(&namer->given_warnings, message) == known)
        warnings_add(namer->options->warnings, "%s", message);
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
            TRY(namer->contention.sink.sample(&namer->contention.sink, &sample));
            TRY(sink->sample(sink, &sample));
        } else if (event->type == EVENT_LOCATION) {
            name_location(namer, event->location);
        } else if (event->type == EVENT_MODULE_CLOSE) {
            close_module(named_module(namer, event->module.index));
        } else if (event->type == EVENT_PROCESS) {
            name_process(namer, event);
        } else if (event->type == EVENT_LOCK) {
            name_lock(namer, event);
        } else if (event->type == EVENT_THREAD || event->type == EVENT_THREAD_FULL_NAME) {
            name_thread(namer, event);
        } else if (event->type == EVENT_THREAD_END) {
            end_thread(namer, &namer->threads.items[event->thread.number]);
        } else if (event->type == EVENT_COUNTER) {
            TRY(pass_on_counter(namer, event, sink));
        } else {
            warn_once(namer, event->text);
        }
    }
    return NULL;
}

void namer_keep_stacks(struct namer *namer, struct stack_compaction *compaction)
{
    activity_cache_deinit(&namer->split.cache);
    contention_keep_stacks(&namer->contention, compaction);
    vector_for_each (thread, &namer->threads)
        vector_for_each (level, &thread->levels)
            level->stack = stack_compaction_keep(compaction, level->stack);
}

void namer_summarize(const struct namer *namer, struct sampler_summary *summary)
{
    summary->split = &namer->split;
    summary->contention = &namer->contention;
    summary->observations = namer->observations;
    summary->samples = namer->samples;
    summary->whole_samples = namer->whole_samples;
    summary->unsampled = namer->unsampled;
    summary->threads = namer->thread_count;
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
