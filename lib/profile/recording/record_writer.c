#include "profile/recording/record_writer.h"

#include <string.h>

#include "base/random.h"
#include "profile/recording/format.h"
#include "profile/recording/varint.h"

struct written_details {
    uint32_t full_name, lock;
    int32_t owner;
    uint16_t roles;
    bool is_starved;
};

void record_writer_deinit(struct record_writer *writer)
{
    map_deinit(&writer->styles);
    map_deinit(&writer->locks);
    map_deinit(&writer->counters);
    map_deinit(&writer->process_places);
    vector_deinit(&writer->threads);
    vector_deinit(&writer->processes);
}

/* Every record is some numbers, then some texts. */
struct record {
    enum record_type type;
    size_t number_count, string_count;
    uint64_t numbers[4];
    uint32_t strings[3];
};

static void put_body(struct record_writer *writer, enum record_type type, const struct text *body)
{
    text_append_char(writer->events, EVENT_RECORD);
    append_varint(writer->events, type);
    append_varint(writer->events, body->length);
    text_append_bytes(writer->events, body->data, body->length);
    writer->table_cost += record_cost(type, body->length);
}

static void put(struct record_writer *writer, const struct record *record)
{
    AUTO_TEXT body = {0};
    for (size_t i = 0; i < record->number_count; i++)
        append_varint(&body, record->numbers[i]);
    for (size_t i = 0; i < record->string_count; i++) {
        text_append(&body, profile_string(writer->profile, record->strings[i]));
        text_append_char(&body, '\0');
    }
    put_body(writer, record->type, &body);
}

void record_writer_padding(struct record_writer *writer, size_t size)
{
    AUTO_TEXT body = {0};
    /* Noise, since it must not compress. */
    while (body.length < size)
        text_append_bytes(&body, &(uint64_t){random_next(&writer->noise)}, sizeof(uint64_t));
    put_body(writer, RECORD_PADDING, &body);
}

uint64_t record_writer_style(struct record_writer *writer, const struct frame *frame)
{
    if (!style_key(frame))
        return 0;
    uint64_t *number = map_slot(&writer->styles, style_key(frame));
    if (!*number) {
        *number = writer->styles.count;
        put(writer, &(struct record){
                        .type = RECORD_STYLE,
                        .number_count = 3,
                        .numbers = {frame->kind, frame->is_bytecode ? STYLE_IS_BYTECODE : 0, frame->roles},
                        .string_count = 1,
                        .strings = {frame->runtime}});
    }
    return *number;
}

static void put_process(struct record_writer *writer, int32_t pid)
{
    const struct profile_process *process = profile_find_process(writer->profile, pid);
    if (!process)
        return;
    uint64_t *place = map_slot(&writer->process_places, (uint32_t)pid);
    if (!*place) {
        vector_push(&writer->processes, {0});
        *place = writer->processes.count;
    }
    struct profile_process *written = &writer->processes.items[*place - 1];
    if (memcmp(written, process, sizeof *process) == 0)
        return;
    *written = *process;
    put(writer, &(struct record){.type = RECORD_PROCESS,
                                 .number_count = 1,
                                 .numbers = {(uint32_t)pid},
                                 .string_count = 3,
                                 .strings = {process->name, process->command, process->arch}});
}

void record_writer_thread(struct record_writer *writer, uint64_t number, uint32_t thread)
{
    const struct profile_thread *row = &writer->profile->threads.items[thread];
    put_process(writer, row->pid);
    while (writer->threads.count < number)
        vector_push(&writer->threads, {0});
    struct written_details *written = &writer->threads.items[number - 1];
    if (written->full_name == row->full_name && written->roles == row->roles)
        return;
    written->full_name = row->full_name;
    written->roles = row->roles;
    put(writer, &(struct record){.type = RECORD_THREAD,
                                 .number_count = 2,
                                 .numbers = {number, row->roles},
                                 .string_count = 1,
                                 .strings = {row->full_name}});
}

static uint64_t lock_number(struct record_writer *writer, uint32_t id)
{
    if (!id)
        return 0;
    uint64_t *number = map_slot(&writer->locks, id);
    if (!*number) {
        const struct profile_lock *lock = &writer->profile->locks.items[id];
        *number = writer->locks.count;
        put(writer, &(struct record){.type = RECORD_LOCK,
                                     .number_count = 2,
                                     .numbers = {(uint32_t)lock->pid, lock->address},
                                     .string_count = 2,
                                     .strings = {lock->kind, lock->object}});
    }
    return *number;
}

void record_writer_wait(struct record_writer *writer, uint64_t thread_number, const struct sample *sample)
{
    struct written_details *written = &writer->threads.items[thread_number - 1];
    if (written->lock == sample->lock && written->owner == sample->owner &&
        written->is_starved == sample->is_starved)
        return;
    written->lock = sample->lock;
    written->owner = sample->owner;
    written->is_starved = sample->is_starved;
    put(writer, &(struct record){.type = RECORD_WAIT,
                                 .number_count = 4,
                                 .numbers = {thread_number, lock_number(writer, sample->lock),
                                             zigzag((uint64_t)(int64_t)sample->owner),
                                             sample->is_starved ? WAIT_IS_STARVED : 0}});
}

void record_writer_counter(struct record_writer *writer, const struct counter_reading *reading)
{
    uint64_t kind = (uint64_t)reading->roles << 32 | reading->unit;
    uint64_t *written = map_slot(&writer->counters, reading->name);
    if (*written == kind)
        return;
    *written = kind;
    put(writer, &(struct record){.type = RECORD_COUNTER_KIND,
                                 .number_count = 2,
                                 .numbers = {reading->roles, reading->unit},
                                 .string_count = 1,
                                 .strings = {reading->name}});
}

void record_writer_event_kind(struct record_writer *writer)
{
    const struct profile_settings *now = &writer->profile->settings, *old = &writer->settings;
    if (now->event == old->event && now->unit == old->unit && now->is_estimate == old->is_estimate)
        return;
    writer->settings = *now;
    put(writer, &(struct record){.type = RECORD_EVENT_KIND,
                                 .number_count = 1,
                                 .numbers = {now->is_estimate ? EVENT_KIND_IS_ESTIMATE : 0},
                                 .string_count = 2,
                                 .strings = {now->event, now->unit}});
}
