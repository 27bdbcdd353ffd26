#include "profile/recording/record_reader.h"

#include <string.h>

#include "profile/recording/format.h"
#include "profile/recording/varint.h"

void record_reader_deinit(struct record_reader *reader)
{
    vector_deinit(&reader->threads);
    vector_deinit(&reader->styles);
    vector_deinit(&reader->locks);
    map_deinit(&reader->counter_kinds);
}

static uint64_t get(struct reader *body, uint64_t maximum)
{
    uint64_t value = reader_uleb128(body);
    body->failed |= value > maximum;
    return body->failed ? 0 : value;
}

static uint32_t get_text(struct record_reader *reader, struct reader *body)
{
    const char *text = reader_string(body);
    return text ? profile_add_string(reader->profile, text) : 0;
}

static struct read_thread *get_thread(struct record_reader *reader, struct reader *body)
{
    uint64_t number = get(body, reader->threads.count);
    body->failed |= !number;
    return number ? &reader->threads.items[number - 1] : NULL;
}

static void read_style(struct record_reader *reader, struct reader *body)
{
    uint64_t kind = reader_uleb128(body);
    struct frame style = {.kind = kind < FRAME_KIND_COUNT ? (uint8_t)kind : FRAME_MARKER};
    style.is_bytecode = reader_uleb128(body) & STYLE_IS_BYTECODE;
    style.roles = (uint16_t)reader_uleb128(body);
    style.runtime = get_text(reader, body);
    vector_push(&reader->styles, style);
}

static void read_thread(struct record_reader *reader, struct reader *body)
{
    const struct read_thread *thread = get_thread(reader, body);
    if (!thread)
        return;
    struct profile_thread *row = &reader->profile->threads.items[thread->id];
    row->roles = (uint16_t)reader_uleb128(body);
    row->full_name = get_text(reader, body);
}

static void read_process(struct record_reader *reader, struct reader *body)
{
    struct profile_process process = {.pid = (int32_t)get(body, UINT32_MAX)};
    process.name = get_text(reader, body);
    process.command = get_text(reader, body);
    process.arch = get_text(reader, body);
    profile_set_process(reader->profile, &process);
}

static void read_lock(struct record_reader *reader, struct reader *body)
{
    struct profile_lock lock = {.pid = (int32_t)get(body, UINT32_MAX)};
    lock.address = reader_uleb128(body);
    lock.kind = get_text(reader, body);
    lock.object = get_text(reader, body);
    vector_push(&reader->locks, profile_add_lock(reader->profile, &lock));
}

static void read_wait(struct record_reader *reader, struct reader *body)
{
    struct read_thread *thread = get_thread(reader, body);
    uint64_t lock = get(body, reader->locks.count);
    if (!thread)
        return;
    thread->lock = lock ? reader->locks.items[lock - 1] : 0;
    thread->owner = (int32_t)unzigzag(get(body, UINT32_MAX));
    thread->is_starved = reader_uleb128(body) & WAIT_IS_STARVED;
}

static void read_event_kind(struct record_reader *reader, struct reader *body)
{
    struct profile_settings *settings = &reader->profile->settings;
    settings->is_estimate = reader_uleb128(body) & EVENT_KIND_IS_ESTIMATE;
    settings->event = get_text(reader, body);
    settings->unit = get_text(reader, body);
}

static void read_counter_kind(struct record_reader *reader, struct reader *body)
{
    uint64_t roles = (uint16_t)reader_uleb128(body), unit = get(body, MAX_COUNTER_UNIT);
    *map_slot(&reader->counter_kinds, get_text(reader, body)) = roles << 32 | unit;
}

bool record_reader_read(struct record_reader *reader, uint64_t type, struct reader body)
{
    static void (*const readers[])(struct record_reader *, struct reader *) = {
        [RECORD_STYLE] = read_style,
        [RECORD_THREAD] = read_thread,
        [RECORD_PROCESS] = read_process,
        [RECORD_LOCK] = read_lock,
        [RECORD_WAIT] = read_wait,
        [RECORD_EVENT_KIND] = read_event_kind,
        [RECORD_COUNTER_KIND] = read_counter_kind,
    };
    if (type < ARRAY_SIZE(readers) && readers[type])
        readers[type](reader, &body);
    return !body.failed;
}

void record_reader_apply_style(const struct record_reader *reader, uint64_t number, struct frame *frame)
{
    const struct frame *style = number ? &reader->styles.items[number - 1] : &(const struct frame){0};
    frame->kind = style->kind;
    frame->is_bytecode = style->is_bytecode;
    frame->roles = style->roles;
    frame->runtime = style->runtime;
}

void record_reader_describe_counter(const struct record_reader *reader, struct counter_reading *reading)
{
    const uint64_t *kind = map_find(&reader->counter_kinds, reading->name);
    reading->roles = kind ? (uint16_t)(*kind >> 32) : 0;
    reading->unit = kind ? (uint32_t)*kind : 0;
}
