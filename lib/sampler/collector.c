#include "sampler/collector.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/util.h"
#include "profile/thread_filter.h"
#include "sampler/waits.h"
#include "sampler/walk_locations.h"
#include "sampler/walk_log.h"

/* A thread is often named soon after its start, and seldom later. */
#define SHORTEST_NAMING_INTERVAL (20 * MILLISECOND)
#define LONGEST_NAMING_INTERVAL (10 * SECOND)

/* A name of this length may have been cut, and -t may mean the whole. */
enum { LONGEST_KERNEL_NAME = 15 };
/* Beyond about this, the kernel's samples must be joined to the rest of the stack. */
enum { DEEP_STACK_SIZE = 60000 };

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

static const uint8_t *borrow_from_copied_stacks(struct memory *memory, uint64_t address, size_t *size)
{
    struct memory_block *blocks = CONTAINER_OF(memory, struct copied_stacks, memory)->capture->stacks;
    for (struct memory_block *block = blocks; block < blocks + CAPTURE_MAX_STACKS; block++)
        if (address - block->address < block->size)
            return block->memory.borrow ? block->memory.borrow(&block->memory, address, size) : NULL;
    return NULL;
}

static struct copied_stacks stacks_of(struct capture *capture)
{
    return (struct copied_stacks){.memory = {.read = read_copied_stacks, .borrow = borrow_from_copied_stacks},
                                  .capture = capture};
}

static void announce_process(struct collector *collector, struct process *process)
{
    struct text command = {0};
    if (!collector->options->forgets_ended_threads)
        process->ops->read_command_line(process, &command);
    vector_push(&collector->batch.events, {.type = EVENT_PROCESS,
                                           .text = text_take(&command),
                                           .process = {.pid = process->pid, .arch = process->arch->name}});
}

struct watched_process *collector_watch_process(struct collector *collector, struct process *process)
{
    if (process->observer)
        return process->observer;
    struct watched_process *watched = process->observer = xcalloc(1, sizeof *watched);
    watched->image = ++collector->image_count;
    watched->space = space_create(process, collector->modules);
    watched->runtimes = runtimes_create(watched->space, &collector->runtime_options);
    struct unwinder_options options = {.method = collector->options->unwind,
                                       .managed = runtimes_code_source(watched->runtimes),
                                       .libunwind_step = collector->libunwind_step};
    watched->unwinder = unwinder_create(watched->space, &options);
    vector_push(&collector->processes, watched);
    announce_process(collector, process);
    return watched;
}

static void process_ended(struct target_listener *listener, struct process *process)
{
    struct collector *collector = collector_of(listener);
    /* Launch flags leave files behind even in a process that was never sampled. */
    if (!process->observer && !(process->launched && process->arch))
        return;
    struct watched_process *watched = collector_watch_process(collector, process);
    if (!collector->advice && watched->has_unknown_code)
        collector->advice = runtimes_advice(watched->runtimes);
    vector_for_each (entry, &collector->processes)
        if (*entry == watched)
            *entry = collector->processes.items[--collector->processes.count];
    unwinder_destroy(watched->unwinder);
    runtimes_destroy(watched->runtimes);
    space_destroy(watched->space);
    map_deinit(&watched->known_code);
    vector_deinit(&watched->code_locations);
    string_table_deinit(&watched->counter_names);
    map_deinit(&watched->counter_values);
    map_deinit(&watched->stacks);
    free(watched);
    process->observer = NULL;
}

static void announce_thread(struct collector *collector, const struct target_thread *thread)
{
    const struct watched_thread *watched = thread->observer;
    vector_push(&collector->batch.events, {.type = EVENT_THREAD,
                                           .text = xstrdup(thread->name),
                                           .thread = {.number = watched->number,
                                                      .pid = thread->process->pid,
                                                      .id = thread->id,
                                                      .is_main = thread->is_main}});
}

static struct watched_thread *watch_thread(struct collector *collector, struct target_thread *thread)
{
    if (!thread->observer) {
        struct watched_thread *watched = thread->observer = xcalloc(1, sizeof *watched);
        watched->number = collector->free_numbers.count
                              ? collector->free_numbers.items[--collector->free_numbers.count]
                              : collector->thread_count++;
        announce_thread(collector, thread);
    }
    return thread->observer;
}

static void thread_renamed(struct target_listener *listener, struct target_thread *thread)
{
    struct watched_thread *watched = thread->observer;
    if (!watched)
        return;
    watched->naming_time = watched->naming_interval = 0;
    announce_thread(collector_of(listener), thread);
}

static void thread_ended(struct target_listener *listener, struct target_thread *thread)
{
    struct watched_thread *watched = thread->observer;
    if (!watched)
        return;
    vector_push(&collector_of(listener)->batch.events,
                {.type = EVENT_THREAD_END, .thread.number = watched->number});
    vector_push(&collector_of(listener)->free_numbers, watched->number);
    vector_deinit(&watched->walked);
    vector_deinit(&watched->sent);
    free(watched->full_name);
    waits_forget_thread(thread);
    free(watched);
    thread->observer = NULL;
}

static bool wants(struct target_listener *listener, const struct target_thread *thread)
{
    struct collector *collector = collector_of(listener);
    const char *const *patterns = collector->options->threads;
    if (thread_filter_matches(patterns, thread->id, thread->is_main, thread->name))
        return true;
    if (strlen(thread->name) != LONGEST_KERNEL_NAME || !thread->process->arch)
        return false;
    struct runtimes *runtimes = collector_watch_process(collector, thread->process)->runtimes;
    AUTO_TEXT name = {0};
    runtimes_prepare(runtimes);
    return runtimes_name_thread(runtimes, thread->own_id ?: thread->id, &name) &&
           thread_filter_matches(patterns, thread->id, thread->is_main, text_string(&name));
}

static uint32_t marker(struct collector *collector, const char *name)
{
    return location_of_marker(&collector->locations, name, &collector->batch);
}

static void ask_for_full_name(struct collector *collector, const struct target_thread *thread, uint64_t time)
{
    struct watched_thread *watched = thread->observer;
    struct watched_process *process = thread->process->observer;
    if (time < watched->naming_time)
        return;
    watched->naming_interval =
        MIN(MAX(2 * watched->naming_interval, SHORTEST_NAMING_INTERVAL), LONGEST_NAMING_INTERVAL);
    watched->naming_time = time + watched->naming_interval;
    AUTO_TEXT name = {0};
    if (!runtimes_name_thread(process->runtimes, thread->own_id ?: thread->id, &name) || !name.length ||
        (watched->full_name && strcmp(watched->full_name, name.data) == 0))
        return;
    free(watched->full_name);
    watched->full_name = text_take(&name);
    vector_push(&collector->batch.events, {.type = EVENT_THREAD_FULL_NAME,
                                           .text = xstrdup(watched->full_name),
                                           .thread.number = watched->number});
}

static struct sampled_thread view_of(const struct target_thread *thread, struct copied_stacks *stacks)
{
    const struct capture *capture = stacks->capture;
    return (struct sampled_thread){.id = thread->own_id ?: thread->id,
                                   .time = capture->time,
                                   .registers = &capture->registers,
                                   .stack = &stacks->memory,
                                   .has_snapshot = capture->has_snapshot,
                                   .call = capture->call.name ? &capture->call : NULL};
}

static bool needs_snapshot(struct target_listener *listener, struct target_thread *thread)
{
    return runtimes_prepare(collector_watch_process(collector_of(listener), thread->process)->runtimes);
}

static void snapshot(struct target_listener *listener, struct target_thread *thread, struct capture *capture)
{
    (void)listener;
    struct copied_stacks stacks = stacks_of(capture);
    struct sampled_thread view = view_of(thread, &stacks);
    runtimes_snapshot(((struct watched_process *)thread->process->observer)->runtimes, &view);
    capture->has_snapshot = true;
}

/* So that one stop proves a stack wherever in its innermost function the thread is. */
static uint64_t function_of(const struct unwound_frame *leaf)
{
    struct object *object = leaf->module ? leaf->module->object : NULL;
    struct code_range function;
    if (leaf->identity && leaf->name)
        return leaf->identity;
    return object && object->ops->find_function(object, leaf->address, &function)
               ? leaf->pc - leaf->address + function.start
               : leaf->pc;
}

static struct walk_outcome outcome_of(const struct walk *walk)
{
    bool reached_root = walk->reason == STOP_ROOT;
    uint64_t fingerprint = reached_root, identities = 0, place = 0;
    const struct unwound_frame *leaf = walk->frames.items;
    bool is_deep = walk->highest_address - leaf->sp > DEEP_STACK_SIZE && walk->highest_address > leaf->sp;
    /* A sum, so that no frame's part waits for the one before it. */
    vector_for_each (frame, &walk->frames) {
        fingerprint +=
            mix_bits((frame == leaf && is_deep ? function_of(leaf) : frame->pc) + (place += GOLDEN_STEP));
        identities |= frame->identity;
    }
    return (struct walk_outcome){.complete = reached_root,
                                 .needs_registers = walk->reason == STOP_NEEDS_REGISTER,
                                 .missing_address = reached_root ? 0 : walk->missing_address,
                                 .highest_address = walk->highest_address,
                                 .fingerprint = fingerprint,
                                 .is_stale = identities & IDENTITY_IN_DOUBT || walk->reason == STOP_NO_CODE,
                                 .has_new_module = walk->has_new_module};
}

static struct walk_outcome walk(struct target_listener *listener, struct target_thread *thread,
                                struct capture *capture)
{
    struct collector *collector = collector_of(listener);
    struct watched_process *process = collector_watch_process(collector, thread->process);
    struct watched_thread *watched = watch_thread(collector, thread);
    struct copied_stacks stacks = stacks_of(capture);
    struct walk *result = &collector->walk;
    struct sampled_thread view = view_of(thread, &stacks);
    view.walk = result;
    runtimes_set_thread(process->runtimes, &view);
    /* A runtime that is found in mid-walk has not seen the frames before. */
    size_t known_runtimes;
    do {
        known_runtimes = runtimes_count(process->runtimes);
        unwinder_walk(process->unwinder, &capture->registers, &stacks.memory, capture->time, result);
    } while (known_runtimes != runtimes_count(process->runtimes));
    if (collector->options->debug_log)
        walk_log(collector->options->debug_log, thread->id, result);
    watched->is_whole = walk_locations(collector, process, &watched->walked);
    walk_locations_add_kernel(collector, capture, &watched->walked);
    watched->is_sent = false;
    waits_note_walk(collector, thread, capture);
    runtimes_set_thread(process->runtimes, NULL);
    ask_for_full_name(collector, thread, capture->time);
    return outcome_of(result);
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
                    location_number(&collector->locations,
                                    &(struct location){.kind = FRAME_WAIT, .name = name}, &collector->batch));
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
    if (observation->is_unsampled) {
        kept =
            send_stack(collector, &watched->sent, (uint32_t[]){marker(collector, UNSAMPLED_FRAME_NAME)}, 1);
        watched->is_sent = watched->sent_is_whole = false;
    } else if (observation->repeats && watched->sent.count) {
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
    struct event event = {.type = EVENT_SAMPLE,
                          .sample = {.time = observation->time,
                                     .weight = observation->weight,
                                     .thread = watched->number,
                                     .kept = kept,
                                     .added = (uint32_t)watched->sent.count - kept,
                                     .state = observation->state,
                                     .is_whole = watched->sent_is_whole,
                                     .is_starved = observation->is_starved,
                                     .is_unsampled = observation->is_unsampled}};
    if (has_stack && observation->wait)
        waits_describe_sample(thread, &event);
    vector_push(&collector->batch.events, event);
}

static void paused(struct target_listener *listener, uint64_t duration)
{
    pauses_add(&collector_of(listener)->pauses, duration);
}

static void queue_warning(struct warnings *warnings, const char *message)
{
    struct collector *collector = CONTAINER_OF(warnings, struct collector, warnings);
    vector_push(&collector->batch.events, {.type = EVENT_WARNING, .text = xstrdup(message)});
}

struct counter_round {
    struct collector *collector;
    struct watched_process *process;
    uint64_t time;
};

static void note_counter(void *context, const struct runtime_counter *counter)
{
    int64_t value = counter->value;
    const struct counter_round *round = context;
    struct watched_process *process = round->process;
    uint32_t id = string_table_add(&process->counter_names, counter->name);
    const uint64_t *last = map_find(&process->counter_values, id);
    if (last && *last == (uint64_t)value)
        return;
    *map_slot(&process->counter_values, id) = (uint64_t)value;
    vector_push(&round->collector->batch.events, {.type = EVENT_COUNTER,
                                                  .text = xstrdup(counter->name),
                                                  .counter = {.time = round->time,
                                                              .pid = space_process(process->space)->pid,
                                                              .value = value,
                                                              .roles = counter->roles,
                                                              .unit = counter->unit}});
}

void collector_read_counters(struct collector *collector, uint64_t time)
{
    vector_for_each (process, &collector->processes)
        if (!collector->is_backed_up)
            runtimes_read_counters(
                (*process)->runtimes, note_counter,
                &(struct counter_round){.collector = collector, .process = *process, .time = time});
}

static void queue_module_close(void *context, const struct module *module, struct object *object)
{
    struct batch *batch = context;
    vector_push(&batch->events,
                {.type = EVENT_MODULE_CLOSE, .module = {.index = module->index, .object = object}});
}

void collector_close_unused_modules(struct collector *collector, uint64_t time)
{
    if (time < collector->closing_time)
        return;
    collector->closing_time = time + SECOND;
    module_set_close_unused(collector->modules, time, queue_module_close, &collector->batch);
}

void collector_init(struct collector *collector, const struct sampler_options *options)
{
    *collector = (struct collector){
        .listener = {.wants = wants,
                     .needs_snapshot = needs_snapshot,
                     .snapshot = snapshot,
                     .walk = walk,
                     .count = count,
                     .paused = paused,
                     .thread_renamed = thread_renamed,
                     .thread_ended = thread_ended,
                     .process_ended = process_ended},
        .warnings = {.emit = queue_warning},
        .options = options,
        .runtime_options = options->runtimes,
        .libunwind_step = target_libunwind_step(),
        .modules = module_set_create(&options->search),
    };
    collector->runtime_options.launched_program = options->command ? options->command[0] : NULL;
    collector->runtime_options.search = options->search;
    collector->runtime_options.warnings = &collector->warnings;
    collector->runtime_options.debug_log = options->debug_log;
}

void collector_deinit(struct collector *collector)
{
    module_set_destroy(collector->modules);
    vector_deinit(&collector->processes);
    vector_deinit(&collector->free_numbers);
    locations_deinit(&collector->locations);
    string_table_deinit(&collector->locks);
    vector_deinit(&collector->managed_frames);
    vector_deinit(&collector->walk.frames);
    batch_deinit(&collector->batch);
    free(collector->advice);
}
