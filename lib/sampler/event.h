/* What the sampling thread tells the main thread. The two share nothing else that changes. */
#pragma once

#include <pthread.h>

#include "profile/profile.h"
#include "runtime/runtime.h"
#include "target/target.h"

enum event_type {
    EVENT_LOCATION,
    EVENT_MODULE_CLOSE,
    EVENT_PROCESS,
    EVENT_THREAD,
    EVENT_THREAD_FULL_NAME,
    EVENT_THREAD_END,
    EVENT_LOCK,
    EVENT_SAMPLE,
    EVENT_COUNTER,
    EVENT_WARNING
};

/* A place in a module, which its symbols name; or one that comes with its name. Any string may be NULL. */
struct location {
    const struct module *module;
    const struct object *object; /* The module's, until the event that closes it. */
    uint64_t address;            /* In the module, or in the bytecode. */
    const struct runtime_ops *runtime;
    const char *name, *file, *bytecode_path, *bytecode_id;
    uint32_t line;
    uint16_t roles;
    uint8_t kind; /* enum frame_kind */
    bool is_inlined;
};

/* Locations and threads are numbered from 0, and locks from 1, in the order of their first events. A thread's
 * number is used again after its end. */
struct event {
    enum event_type type;
    union {
        void *owned; /* Freed with the event. */
        char *text;  /* A name, a command line or a message. */
        struct location *location;
    };
    union {
        struct {
            uint32_t index;
            struct object *object; /* Destroyed with the event. */
        } module;
        struct {
            int32_t pid;
            const char *arch;
        } process;
        struct {
            uint32_t number;
            int32_t pid, id;
            bool is_main;
        } thread;
        struct {
            uint64_t address;
            const char *kind;
            int32_t pid;
        } lock;
        /* The stack is the first `kept` locations of the thread's last one, then the batch's next `added`. */
        struct {
            uint64_t time, weight;
            uint32_t thread, kept, added, lock;
            int32_t owner;
            uint8_t state;
            bool is_whole, is_starved, is_unsampled;
        } sample;
        struct counter_reading counter; /* Its name is the text. */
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
