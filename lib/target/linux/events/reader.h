/*
 * A thread that empties the rings. They hold only a millisecond of a burst, while a first walk can take a
 * tenth of a second. It also keeps the duty cycle, which must not wait for a walk either.
 */
#pragma once

#include <stdatomic.h>

#include "base/reader.h"
#include "target/linux/events/probes.h"

/* A record of the kernel's, without the unused end of its stack copy. */
struct event_record {
    uint64_t time;
    double scale; /* How many events a sample stands for. */
    uint32_t type, size;
    uint16_t flags;
    uint8_t bytes[];
};

typedef VECTOR(struct event_record *) record_vector;

struct event_reader {
    struct probes *probes;
    bool is_exact, is_running;
    pthread_t thread;
    atomic_bool should_stop;
    pthread_mutex_t lock; /* For the rest. */
    record_vector waiting;
    size_t waiting_size;
    struct duty_cycle cycle;
    uint64_t kept_hits;
};

struct error *event_reader_start(struct event_reader *reader, struct probes *probes, uint64_t hit_cost,
                                 bool is_exact);
/* Turns the breakpoints off, and takes in what is left. */
void event_reader_stop(struct event_reader *reader);
void event_reader_deinit(struct event_reader *reader);
/* Appends all that waits, in time order, for the caller to free. */
void event_reader_take(struct event_reader *reader, record_vector *records);
