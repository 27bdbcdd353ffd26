/* Reads the records of version 2. One of an unknown type is skipped, as are fields past the known ones. */
#pragma once

#include "base/reader.h"
#include "profile/profile.h"

struct read_thread {
    uint32_t id, stack; /* The profile's. */
    uint32_t lock;
    int32_t owner;
    bool is_starved;
};

/* Set `profile`, and leave the rest 0. The vectors are by the file's numbers - 1. */
struct record_reader {
    struct profile *profile;
    VECTOR(struct read_thread) threads;
    VECTOR(struct frame) styles;
    VECTOR(uint32_t) locks;
    struct map counter_kinds;
};

void record_reader_deinit(struct record_reader *reader);
/* False where the record is damaged. */
bool record_reader_read(struct record_reader *reader, uint64_t type, struct reader body);
/* The number is at most styles.count. */
void record_reader_apply_style(const struct record_reader *reader, uint64_t number, struct frame *frame);
void record_reader_describe_counter(const struct record_reader *reader, struct counter_reading *reading);
