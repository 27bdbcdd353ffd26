#include "sampler/collector.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/util.h"
#include "profile/thread_filter.h"

enum { MAX_CACHED_IDENTITIES = 100000 };

typedef VECTOR(uint32_t) location_vector;

struct watched_process {
    struct space *space;
    struct runtimes *runtimes;
    struct unwinder *unwinder;
    struct map location_by_identity; /* Spares hashing a long name for each frame. */
    struct string_table counter_names;
    struct map counter_values;
    bool has_unknown_code;
};

struct watched_thread {
    uint32_t number;
    location_vector walked, sent; /* Outermost first. */
    bool is_whole, sent_is_whole;
    bool is_sent; /* `sent` is `walked`, then the location of sent_wait. */
    const char *sent_wait;
};

struct copied_stacks {
    struct memory memory;
    struct capture *capture;
};

static struct collector *collector_of(struct target_listener *listener)
{
    return CONTAINER_OF(listener, struct collector, listener);
}

static size_t read_copied_stacks(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct capture *capture = CONTAINER_OF(memory, struct copied_stacks, memory)->capture;
    /* Nearly every read is of one word, within one block. */
    for (size_t i = 0; i < CAPTURE_MAX_STACKS && size == sizeof(uint64_t); i++) {
        const struct memory_block *block = &capture->stacks[i];
        if (address - block->address >= block->size)
            continue;
        if (address - block->address + size > block->size)
            break;
        memcpy(buffer, block->bytes + (address - block->address), sizeof(uint64_t));
        return size;
    }
    size_t done = 0;
    for (size_t i = 0; i < CAPTURE_MAX_STACKS && done < size; i++) {
        struct memory_block *block = &capture->stacks[i];
        if (block->size)
            done += block->memory.read(&block->memory, address + done, (char *)buffer + done, size - done);
    }
    return done;
}

static struct watched_process *watch_process(struct collector *collector, struct process *process)
{
    if (process->observer)
        return process->observer;
    struct watched_process *watched = process->observer = xcalloc(1, sizeof *watched);
    watched->space = space_create(process, collector->modules);
    watched->runtimes = runtimes_create(watched->space, &collector->runtime_options);
    watched->unwinder =
        unwinder_create(watched->space, &(struct unwinder_options){collector->options->unwind,
                                                                   runtimes_code_source(watched->runtimes),
                                                                   target_foreign_step()});
    vector_push(&collector->processes, watched);
    return watched;
}

static void process_ended(struct target_listener *listener, struct process *process)
{
    struct collector *collector = collector_of(listener);
    /* Launch flags leave files behind even in a process that was never sampled. */
    if (!process->observer && !(process->launched && process->arch))
        return;
    struct watched_process *watched = watch_process(collector, process);
    if (!collector->advice && watched->has_unknown_code)
        collector->advice = runtimes_advice(watched->runtimes);
    vector_for_each (entry, &collector->processes)
        if (*entry == watched)
            *entry = collector->processes.items[--collector->processes.count];
    unwinder_destroy(watched->unwinder);
    runtimes_destroy(watched->runtimes);
    space_destroy(watched->space);
    map_deinit(&watched->location_by_identity);
    string_table_deinit(&watched->counter_names);
    map_deinit(&watched->counter_values);
    free(watched);
    process->observer = NULL;
}

static void announce_thread(struct collector *collector, const struct target_thread *thread)
{
    const struct watched_thread *watched = thread->observer;
    vector_push(&collector->batch.events,
                {EVENT_THREAD, xstrdup(thread->name),
                 .thread = {watched->number, thread->process->pid, thread->id, thread->is_main}});
}

static struct watched_thread *watch_thread(struct collector *collector, struct target_thread *thread)
{
    if (!thread->observer) {
        struct watched_thread *watched = thread->observer = xcalloc(1, sizeof *watched);
        watched->number = collector->thread_count++;
        announce_thread(collector, thread);
    }
    return thread->observer;
}

static void thread_renamed(struct target_listener *listener, struct target_thread *thread)
{
    if (thread->observer)
        announce_thread(collector_of(listener), thread);
}

static void thread_ended(struct target_listener *listener, struct target_thread *thread)
{
    struct watched_thread *watched = thread->observer;
    if (!watched)
        return;
    vector_push(&collector_of(listener)->batch.events, {EVENT_THREAD_END, .thread.number = watched->number});
    vector_deinit(&watched->walked);
    vector_deinit(&watched->sent);
    free(watched);
    thread->observer = NULL;
}

static bool wants(struct target_listener *listener, const struct target_thread *thread)
{
    return thread_filter_matches(collector_of(listener)->options->threads, thread->id, thread->is_main,
                                 thread->name);
}

static uint32_t marker(struct collector *collector, const char *name)
{
    return location_named(&collector->locations, name, LOCATION_MARKER, &collector->batch);
}

static uint32_t locate(struct collector *collector, struct watched_process *process,
                       const struct unwound_frame *frame)
{
    if (frame->name && !frame->identity)
        return location_named(&collector->locations, frame->name, LOCATION_NATIVE, &collector->batch);
    if (frame->name) {
        uint64_t *known = map_slot(&process->location_by_identity, frame->identity);
        if (!*known)
            *known =
                1 + location_named(&collector->locations, frame->name, LOCATION_MANAGED, &collector->batch);
        return (uint32_t)*known - 1;
    }
    if (frame->module)
        return location_in_module(&collector->locations, frame->module, frame->address,
                                  frame->identity ? LOCATION_MANAGED : LOCATION_NATIVE, &collector->batch);
    process->has_unknown_code = true;
    return marker(collector, UNKNOWN_FRAME_NAME);
}

static bool is_stale(const struct walk *walk)
{
    vector_for_each (frame, &walk->frames)
        if (frame->identity & IDENTITY_IN_DOUBT)
            return true;
    return walk->reason == STOP_NO_CODE;
}

static struct walk_outcome walk(struct target_listener *listener, struct target_thread *thread,
                                struct capture *capture)
{
    struct collector *collector = collector_of(listener);
    struct watched_process *process = watch_process(collector, thread->process);
    struct watched_thread *watched = watch_thread(collector, thread);
    struct copied_stacks stacks = {{read_copied_stacks}, capture};
    struct walk *result = &collector->walk;
    unwinder_walk(process->unwinder, &capture->registers, &stacks.memory, capture->time, result);

    if (process->location_by_identity.count > MAX_CACHED_IDENTITIES)
        map_deinit(&process->location_by_identity);
    watched->is_whole = result->reason == STOP_ROOT;
    watched->is_sent = false;
    watched->walked.count = 0;
    if (!watched->is_whole)
        vector_push(&watched->walked, marker(collector, TRUNCATED_FRAME_NAME));
    uint64_t fingerprint = watched->is_whole;
    for (size_t i = result->frames.count; i--;) {
        vector_push(&watched->walked, locate(collector, process, &result->frames.items[i]));
        fingerprint = mix_bits(fingerprint) ^ result->frames.items[i].pc;
    }
    return (struct walk_outcome){.complete = watched->is_whole,
                                 .needs_registers = result->reason == STOP_NEEDS_REGISTER,
                                 .missing_address = watched->is_whole ? 0 : result->missing_address,
                                 .highest_address = result->highest_address,
                                 .fingerprint = fingerprint,
                                 .is_stale = is_stale(result),
                                 .has_new_module = result->has_new_module};
}

/* Makes `sent` these locations. Returns how many it already had. */
static uint32_t send_stack(struct collector *collector, location_vector *sent, const uint32_t *locations,
                           size_t count)
{
    size_t kept = 0;
    while (kept < count && kept < sent->count && sent->items[kept] == locations[kept])
        kept++;
    sent->count = kept;
    for (size_t i = kept; i < count; i++) {
        vector_push(sent, locations[i]);
        vector_push(&collector->batch.locations, locations[i]);
    }
    return (uint32_t)kept;
}

static uint32_t send_walked_stack(struct collector *collector, struct watched_thread *thread,
                                  const char *wait)
{
    if (thread->is_sent && thread->sent_wait == wait)
        return (uint32_t)thread->sent.count;
    size_t walked_count = thread->walked.count;
    if (wait) {
        char name[64];
        snprintf(name, sizeof name, "[%s]", wait);
        vector_push(&thread->walked,
                    location_named(&collector->locations, name, LOCATION_WAIT, &collector->batch));
    }
    uint32_t kept = send_stack(collector, &thread->sent, thread->walked.items, thread->walked.count);
    thread->walked.count = walked_count;
    thread->is_sent = true;
    thread->sent_wait = wait;
    return kept;
}

static void count(struct target_listener *listener, struct target_thread *thread,
                  const struct observation *observation)
{
    struct collector *collector = collector_of(listener);
    if (collector->is_backed_up) {
        collector->dropped_samples += observation->weight;
        return;
    }
    struct watched_thread *watched = watch_thread(collector, thread);
    bool has_stack = !observation->has_no_stack && watched->walked.count;
    uint32_t kept;
    if (observation->repeats && watched->sent.count) {
        kept = (uint32_t)watched->sent.count;
    } else if (has_stack) {
        kept = send_walked_stack(collector, watched, observation->wait);
        watched->sent_is_whole = watched->is_whole;
    } else {
        uint32_t stand_in[] = {marker(collector, TRUNCATED_FRAME_NAME),
                               marker(collector, observation->is_hidden ? "[kernel]" : UNKNOWN_FRAME_NAME)};
        kept = send_stack(collector, &watched->sent, stand_in, ARRAY_SIZE(stand_in));
        watched->is_sent = watched->sent_is_whole = false;
    }
    vector_push(&collector->batch.events,
                {EVENT_SAMPLE,
                 .sample = {observation->time, watched->number, kept, (uint32_t)watched->sent.count - kept,
                            observation->weight, observation->state, watched->sent_is_whole}});
}

static void paused(struct target_listener *listener, uint64_t duration)
{
    pauses_add(&collector_of(listener)->pauses, duration);
}

static void queue_warning(struct warnings *warnings, const char *message)
{
    struct collector *collector = CONTAINER_OF(warnings, struct collector, warnings);
    vector_push(&collector->batch.events, {EVENT_WARNING, xstrdup(message)});
}

struct counter_round {
    struct collector *collector;
    struct watched_process *process;
    uint64_t time;
};

static void note_counter(void *context, const char *name, int64_t value)
{
    const struct counter_round *round = context;
    struct watched_process *process = round->process;
    uint32_t id = string_table_add(&process->counter_names, name);
    const uint64_t *last = map_find(&process->counter_values, id);
    if (last && *last == (uint64_t)value)
        return;
    *map_slot(&process->counter_values, id) = (uint64_t)value;
    vector_push(
        &round->collector->batch.events,
        {EVENT_COUNTER, xstrdup(name), .counter = {round->time, value, space_process(process->space)->pid}});
}

void collector_read_counters(struct collector *collector, uint64_t time)
{
    vector_for_each (process, &collector->processes)
        if (!collector->is_backed_up)
            runtimes_read_counters((*process)->runtimes, note_counter,
                                   &(struct counter_round){collector, *process, time});
}

void collector_init(struct collector *collector, const struct sampler_options *options)
{
    *collector = (struct collector){
        .listener = {wants, walk, count, paused, thread_renamed, thread_ended, process_ended},
        .warnings = {queue_warning},
        .options = options,
        .runtime_options = {options->mono, options->set_runtime_flags, &collector->warnings},
        .modules = module_set_create(&options->search),
    };
}

void collector_deinit(struct collector *collector)
{
    module_set_destroy(collector->modules);
    vector_deinit(&collector->processes);
    locations_deinit(&collector->locations);
    vector_deinit(&collector->walk.frames);
    batch_deinit(&collector->batch);
    free(collector->advice);
}
