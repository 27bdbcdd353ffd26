/* What the sampling thread tells the main thread. The two share nothing else that changes. */
#pragma once

#include <pthread.h>

#include "space/module.h"
#include "target/target.h"

enum event_type {
    EVENT_LOCATION,
    EVENT_THREAD,
    EVENT_THREAD_END,
    EVENT_SAMPLE,
    EVENT_COUNTER,
    EVENT_WARNING
};

enum location_kind { LOCATION_NATIVE, LOCATION_MANAGED, LOCATION_WAIT, LOCATION_MARKER };

/* Locations and threads are numbered from 0, in the order of their first events. */
struct event {
    enum event_type type;
    char *text; /* The name or message, if any; owned by the event. */
    union {
        struct {
            const struct module *module; /* Where there is no name. */
            uint64_t address;
            enum location_kind kind;
        } location;
        struct {
            uint32_t number;
            int32_t pid, id;
            bool is_main;
        } thread;
        /* The stack is the first `kept` locations of the thread's last one, then the batch's next `added`. */
        struct {
            uint64_t time;
            uint32_t thread, kept, added, weight;
            uint8_t state;
            bool is_whole;
        } sample;
        struct {
            uint64_t time;
            int64_t value;
            int32_t pid;
        } counter;
    };
};

struct batch {
    VECTOR(struct event) events;
    VECTOR(uint32_t) locations;
};

void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);

struct event_queue {
    pthread_mutex_t lock;
    struct batch waiting;
};

void event_queue_init(struct event_queue *queue);
void event_queue_deinit(struct event_queue *queue);
/* Moves the batch's events to the queue. Returns how many bytes are then waiting. */
size_t event_queue_put(struct event_queue *queue, struct batch *batch);
/* Takes all that waits, into an empty batch. */
void event_queue_take(struct event_queue *queue, struct batch *batch);
