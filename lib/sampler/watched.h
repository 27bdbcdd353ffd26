/* What the sampling thread keeps about each process and thread. */
#pragma once

#include "base/map.h"
#include "base/string_table.h"
#include "runtime/common/seen_stack.h"
#include "runtime/runtimes.h"

typedef VECTOR(uint32_t) location_vector;

struct owner_reading {
    uint64_t time;
    int32_t own_id, id;  /* In the process's PID namespace and in ours; or an OWNER value. */
    uint64_t walk_count; /* The owner's. */
};

struct watched_process {
    uint64_t image; /* Differs for each process, and after an exec. */
    struct space *space;
    struct runtimes *runtimes;
    struct unwinder *unwinder;
    struct map known_code; /* From managed code to its start and count in `code_locations`. */
    location_vector code_locations;
    struct string_table counter_names;
    struct map counter_values;
    bool has_unknown_code;
    struct map stacks;       /* From each thread's own id to its `stack`. In wall mode only. */
    uint64_t shared_address; /* Of the lock whose owner was read last. */
    struct owner_reading shared_reading;
};

/* The lock that a thread was last seen to wait for. */
struct watched_wait {
    struct runtime *runtime; /* That knows the lock. */
    struct lock_wait lock;
    uint64_t image;  /* The process's, which tells whether `runtime` still lives. */
    uint32_t number; /* As the main thread knows it. */
    uint64_t sp;
    bool has_owner, is_unread;
    struct owner_reading reading;
    uint64_t settling_time;
    uint64_t change_time; /* When the owner last changed. */
};

struct watched_thread {
    uint32_t number;
    location_vector walked, sent; /* Outermost first. */
    bool is_whole, sent_is_whole;
    bool is_sent; /* `sent` is `walked`, then the location of sent_wait. */
    const char *sent_wait;
    char *full_name;                       /* Or NULL. */
    uint64_t naming_time, naming_interval; /* When a runtime is next asked for that. */
    struct watched_wait *wait;             /* Or NULL. */
    struct seen_stack stack;
    uint64_t walk_count;
    int32_t id;
    uint32_t listed_id; /* Its key in the process's `stacks`. */
};
