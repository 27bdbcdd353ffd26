/* Writes the records of version 2: all that is said about frames, threads and samples beyond version 1. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/* Set `profile` and `events`, and leave the rest 0. Each call writes only what the file lacks so far. */
struct record_writer {
    const struct profile *profile;
    struct text *events; /* The section that the records go to. */
    struct map styles, locks, counters;
    VECTOR(struct written_details) threads; /* By number - 1. */
    VECTOR(struct profile_process) processes;
    struct map process_places;
    struct profile_settings settings;
    uint64_t table_cost, noise; /* The first is what a reader will charge. */
};

void record_writer_deinit(struct record_writer *writer);
/* Returns the number of the frame's style. */
uint64_t record_writer_style(struct record_writer *writer, const struct frame *frame);
/* Also describes the thread's process. */
void record_writer_thread(struct record_writer *writer, uint64_t number, uint32_t thread);
void record_writer_wait(struct record_writer *writer, uint64_t thread_number, const struct sample *sample);
void record_writer_counter(struct record_writer *writer, const struct counter_reading *reading);
void record_writer_padding(struct record_writer *writer, size_t size);
void record_writer_event_kind(struct record_writer *writer);

/* Equal for frames of one style. */
static inline uint64_t style_key(const struct frame *frame)
{
    return (uint64_t)frame->runtime << 32 | (uint64_t)frame->roles << 16 | (uint64_t)frame->kind << 1 |
           frame->is_bytecode;
}
