#include "profile/recording/writer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/recording/chunk.h"
#include "profile/recording/record_writer.h"
#include "profile/recording/varint.h"

enum { CHUNK_TARGET_SIZE = 1 << 20 };

struct written_thread {
    uint32_t thread, name, stack; /* The profile's ids. */
};

struct recording_writer {
    struct profile_sink sink;
    const struct profile *profile;
    struct byte_sink *file;
    struct chunk_encoder chunk;
    struct record_writer records;
    /* From the profile's ids to the file's numbers, which start at 1. */
    struct map strings, modules, frames, stacks, thread_numbers;
    struct map callees;     /* From a caller's number and a frame to its place among the callees, from 1. */
    struct map frame_named; /* From a name to the frame last defined with it. */
    struct map counters;    /* From a process and a name to the last value. */
    VECTOR(struct caller_history) callers; /* By frame number; 0 is the root. */
    VECTOR(struct written_thread) threads;
    VECTOR(uint32_t) path;
    struct frame last_frame;
    struct profile_settings settings;
    bool wrote_settings;
    uint64_t text_size, stored_size, unpacked_size; /* So far. */
    uint64_t time_unit, last_time, last_thread;
};

static void put(struct recording_writer *writer, enum section section, uint64_t value)
{
    append_varint(&writer->chunk.sections[section], value);
}

static void put_byte(struct recording_writer *writer, enum section section, unsigned byte)
{
    text_append_char(&writer->chunk.sections[section], (char)byte);
}

static void put_string(struct recording_writer *writer, enum section section, uint32_t id)
{
    uint64_t *number = map_slot(&writer->strings, id);
    put(writer, section, *number);
    if (!*number) {
        *number = writer->strings.count;
        text_append(&writer->chunk.sections[SECTION_STRINGS], profile_string(writer->profile, id));
        put_byte(writer, SECTION_STRINGS, 0);
        writer->text_size += strlen(profile_string(writer->profile, id));
    }
}

static void put_module(struct recording_writer *writer, uint32_t id)
{
    uint64_t *number = id ? map_slot(&writer->modules, id) : NULL;
    bool is_new = number && !*number;
    if (is_new)
        *number = writer->modules.count;
    put(writer, SECTION_FRAMES, number ? *number : 0);
    if (is_new) {
        put_string(writer, SECTION_FRAMES, writer->profile->modules.items[id].path);
        put_string(writer, SECTION_FRAMES, writer->profile->modules.items[id].build_id);
    }
}

/* A frame is written as its difference from the last one of its name, or else the last of all. */
static void define_frame(struct recording_writer *writer, uint32_t id, const struct frame *caller,
                         uint32_t likely_name)
{
    const struct frame *frames = writer->profile->frames.items, *frame = &frames[id];
    const uint64_t *namesake = map_find(&writer->frame_named, frame->name);
    struct frame base = namesake ? frames[*namesake] : writer->last_frame;
    bool at_caller = caller && caller->module == frame->module && caller->address == frame->address;
    unsigned flags = style_key(frame) != style_key(&base) ? FRAME_HAS_STYLE : 0;
    flags |= frame->inlined ? FRAME_IS_INLINED : 0;
    flags |= frame->nameless ? FRAME_IS_NAMELESS : 0;
    flags |= frame->name != likely_name ? FRAME_HAS_NAME : 0;
    flags |= frame->file != base.file ? FRAME_HAS_FILE : 0;
    flags |= at_caller ? FRAME_AT_CALLER : frame->module != base.module ? FRAME_HAS_MODULE : 0;
    put_byte(writer, SECTION_FRAMES, flags);
    if (flags & FRAME_HAS_NAME)
        put_string(writer, SECTION_FRAMES, frame->name);
    if (flags & FRAME_HAS_STYLE)
        put(writer, SECTION_FRAMES, record_writer_style(&writer->records, frame));
    if (flags & FRAME_HAS_FILE)
        put_string(writer, SECTION_FRAMES, frame->file);
    if (frame->file)
        put(writer, SECTION_FRAMES, zigzag((uint64_t)frame->line - base.line));
    if (flags & FRAME_HAS_MODULE)
        put_module(writer, frame->module);
    if (!at_caller)
        put(writer, SECTION_FRAMES, zigzag(frame->address - base.address));
    *map_slot(&writer->frame_named, frame->name) = id;
    writer->last_frame = *frame;
}

static void put_step(struct recording_writer *writer, const struct stack_node *node)
{
    const struct profile *profile = writer->profile;
    uint32_t caller = profile->stacks.items[node->parent].frame;
    uint64_t caller_number = node->parent ? *map_slot(&writer->frames, caller) : 0;
    uint64_t *place = map_slot(&writer->callees, caller_number << 32 | node->frame);
    if (*place) {
        put(writer, SECTION_PATHS, STEP_CALLEE + *place - 1);
        return;
    }
    struct caller_history *history = &writer->callers.items[caller_number];
    uint32_t likely_name = history->callee_name;
    *place = ++history->callee_count;
    history->callee_name = profile->frames.items[node->frame].name;
    uint64_t *number = map_slot(&writer->frames, node->frame);
    put(writer, SECTION_PATHS, *number ? STEP_KNOWN_FRAME : STEP_NEW_FRAME);
    if (*number) {
        put(writer, SECTION_FRAMES, *number);
        return;
    }
    *number = writer->frames.count;
    vector_push(&writer->callers, {0});
    define_frame(writer, node->frame, node->parent ? &profile->frames.items[caller] : NULL, likely_name);
}

/* Returns the number of the longest part of the stack that the file has, and leaves the rest in `path`. */
static uint64_t prepare_stack(struct recording_writer *writer, uint32_t stack)
{
    const struct stack_node *stacks = writer->profile->stacks.items;
    const uint64_t *known = NULL;
    for (; stack && !(known = map_find(&writer->stacks, stack)); stack = stacks[stack].parent) {
        vector_push(&writer->path, stack);
        /* A record cannot stand inside a sample. */
        record_writer_style(&writer->records, &writer->profile->frames.items[stacks[stack].frame]);
    }
    return known ? *known : 0;
}

static void put_stack(struct recording_writer *writer, uint64_t known)
{
    const struct stack_node *stacks = writer->profile->stacks.items;
    put(writer, SECTION_TIMES, known);
    put(writer, SECTION_PATHS, writer->path.count);
    while (writer->path.count) {
        uint32_t stack = writer->path.items[--writer->path.count];
        put_step(writer, &stacks[stack]);
        uint64_t *number = map_slot(&writer->stacks, stack);
        *number = writer->stacks.count;
    }
}

static uint64_t thread_number(struct recording_writer *writer, uint32_t thread)
{
    uint64_t *number = map_slot(&writer->thread_numbers, thread);
    if (!*number) {
        const struct profile_thread *row = &writer->profile->threads.items[thread];
        vector_push(&writer->threads, {.thread = thread, .name = row->name});
        *number = writer->threads.count;
        put_byte(writer, SECTION_EVENTS, EVENT_THREAD);
        put(writer, SECTION_EVENTS, (uint32_t)row->pid);
        put(writer, SECTION_EVENTS, (uint32_t)row->id);
        put(writer, SECTION_EVENTS, row->is_main);
        put_string(writer, SECTION_EVENTS, row->name);
    }
    return *number;
}

/* Finer times would be noise, and noise does not compress. */
static uint64_t choose_time_unit(uint64_t period)
{
    uint64_t unit = MICROSECOND;
    while (unit < MILLISECOND && unit * 10 <= period / 100)
        unit *= 10;
    return unit;
}

static void put_changed_settings(struct recording_writer *writer)
{
    const struct profile_settings *now = &writer->profile->settings, *old = &writer->settings;
    record_writer_event_kind(&writer->records);
    if (writer->wrote_settings && now->command == old->command && now->engine == old->engine &&
        now->arch == old->arch && now->wall == old->wall && now->launched == old->launched &&
        now->period == old->period && now->start_time == old->start_time)
        return;
    put_byte(writer, SECTION_EVENTS, EVENT_SETTINGS);
    put_string(writer, SECTION_EVENTS, now->command);
    put_string(writer, SECTION_EVENTS, now->engine);
    put_string(writer, SECTION_EVENTS, now->arch);
    put(writer, SECTION_EVENTS, (now->wall ? SETTING_WALL : 0) | (now->launched ? SETTING_LAUNCHED : 0));
    put(writer, SECTION_EVENTS, now->period);
    put(writer, SECTION_EVENTS, now->start_time);
    writer->time_unit = choose_time_unit(now->period);
    put(writer, SECTION_EVENTS, writer->time_unit);
    writer->settings = *now;
    writer->wrote_settings = true;
}

static void put_time(struct recording_writer *writer, uint64_t time)
{
    put(writer, SECTION_TIMES, zigzag(time / writer->time_unit - writer->last_time));
    writer->last_time = time / writer->time_unit;
}

static uint64_t size_needed(uint64_t cost, uint64_t allowance, uint64_t per_stored_byte)
{
    return cost > allowance ? (cost - allowance) / per_stored_byte + 1 : 0;
}

/* Deep recursion compresses so well that a reader would take the file for a bomb. */
static void pad_to_limits(struct recording_writer *writer)
{
    uint64_t rows =
        writer->stacks.count + writer->callees.count + writer->counters.count + writer->modules.count;
    uint64_t indexed_rows = writer->strings.count + writer->frames.count + writer->threads.count;
    uint64_t cost = rows * ROW_COST + indexed_rows * INDEXED_ROW_COST + 2 * writer->text_size +
                    writer->records.table_cost;
    uint64_t unpacked = writer->unpacked_size + chunk_encoder_size(&writer->chunk);
    /* Half of each allowance leaves room for what this estimate misses. */
    uint64_t needed = MAX(size_needed(cost, TABLE_ALLOWANCE / 2, TABLE_BYTES_PER_STORED_BYTE),
                          size_needed(unpacked, UNPACKED_ALLOWANCE / 2, UNPACKED_BYTES_PER_STORED_BYTE));
    if (needed > writer->stored_size)
        record_writer_padding(&writer->records, (size_t)(needed - writer->stored_size));
}

static struct error *write_chunk(struct recording_writer *writer, bool is_last)
{
    AUTO_TEXT bytes = {0};
    pad_to_limits(writer);
    if (is_last)
        put_byte(writer, SECTION_EVENTS, EVENT_END);
    writer->unpacked_size += chunk_encoder_size(&writer->chunk);
    TRY(chunk_encode(&writer->chunk, &bytes));
    writer->stored_size += bytes.length - CHUNK_HEADER_SIZE;
    return writer->file->write(writer->file, bytes.data, bytes.length);
}

static struct error *flush_if_full(struct recording_writer *writer)
{
    return chunk_encoder_size(&writer->chunk) >= CHUNK_TARGET_SIZE ? write_chunk(writer, false) : NULL;
}

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, sink);
    put_changed_settings(writer);
    uint64_t number = thread_number(writer, sample->thread);
    struct written_thread *thread = &writer->threads.items[number - 1];
    record_writer_thread(&writer->records, number, sample->thread);
    record_writer_wait(&writer->records, number, sample);
    uint64_t known_stack = sample->stack != thread->stack ? prepare_stack(writer, sample->stack) : 0;
    unsigned flags = EVENT_SAMPLE | (sample->state & SAMPLE_STATE_MASK);
    if (number != writer->last_thread)
        flags |= number == writer->last_thread + 1 ? SAMPLE_NEXT_THREAD : SAMPLE_HAS_THREAD;
    flags |= sample->time / writer->time_unit != writer->last_time ? SAMPLE_HAS_TIME : 0;
    flags |= sample->weight != 1 ? SAMPLE_HAS_WEIGHT : 0;
    flags |= sample->stack != thread->stack ? SAMPLE_HAS_STACK : 0;
    put_byte(writer, SECTION_EVENTS, flags);
    if (flags & SAMPLE_HAS_THREAD)
        put(writer, SECTION_EVENTS, number);
    if (flags & SAMPLE_HAS_TIME)
        put_time(writer, sample->time);
    if (flags & SAMPLE_HAS_WEIGHT)
        put(writer, SECTION_EVENTS, sample->weight);
    if (flags & SAMPLE_HAS_STACK)
        put_stack(writer, known_stack);
    thread->stack = sample->stack;
    writer->last_thread = number;
    return flush_if_full(writer);
}

static struct error *take_counter(struct profile_sink *sink, const struct counter_reading *reading)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, sink);
    put_changed_settings(writer);
    record_writer_counter(&writer->records, reading);
    put_byte(writer, SECTION_EVENTS, EVENT_COUNTER);
    put_time(writer, reading->time);
    put(writer, SECTION_EVENTS, (uint32_t)reading->pid);
    put_string(writer, SECTION_EVENTS, reading->name);
    uint64_t *last = map_slot(&writer->counters, (uint64_t)(uint32_t)reading->pid << 32 | reading->name);
    put(writer, SECTION_TIMES, zigzag((uint64_t)reading->value - *last));
    *last = (uint64_t)reading->value;
    return flush_if_full(writer);
}

struct recording_writer *recording_writer_create(const struct profile *profile, struct byte_sink *file)
{
    struct recording_writer *writer = xcalloc(1, sizeof *writer);
    *writer = (struct recording_writer){
        .sink = {.sample = take_sample, .counter = take_counter},
        .profile = profile,
        .file = file,
        .records = {.profile = profile, .events = &writer->chunk.sections[SECTION_EVENTS]}};
    vector_push(&writer->callers, {0});
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    struct map *maps[] = {&writer->strings,        &writer->modules, &writer->frames,      &writer->stacks,
                          &writer->thread_numbers, &writer->callees, &writer->frame_named, &writer->counters};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_deinit(maps[i]);
    record_writer_deinit(&writer->records);
    chunk_encoder_deinit(&writer->chunk);
    vector_deinit(&writer->callers);
    vector_deinit(&writer->threads);
    vector_deinit(&writer->path);
    free(writer);
}

struct profile_sink *recording_writer_sink(struct recording_writer *writer)
{
    return &writer->sink;
}

bool recording_writer_has_samples(const struct recording_writer *writer)
{
    return writer->threads.count;
}

static void put_changes(struct recording_writer *writer)
{
    put_changed_settings(writer);
    vector_for_each (thread, &writer->threads) {
        uint64_t number = (uint64_t)(thread - writer->threads.items) + 1;
        record_writer_thread(&writer->records, number, thread->thread);
        uint32_t name = writer->profile->threads.items[thread->thread].name;
        if (name == thread->name)
            continue;
        thread->name = name;
        put_byte(writer, SECTION_EVENTS, EVENT_RENAME);
        put(writer, SECTION_EVENTS, number);
        put_string(writer, SECTION_EVENTS, name);
    }
    put_byte(writer, SECTION_EVENTS, EVENT_DURATION);
    put(writer, SECTION_EVENTS, writer->profile->settings.duration / MICROSECOND);
}

struct error *recording_writer_flush(struct recording_writer *writer)
{
    put_changes(writer);
    return write_chunk(writer, false);
}

struct error *recording_writer_finish(struct recording_writer *writer)
{
    put_changes(writer);
    return write_chunk(writer, true);
}
