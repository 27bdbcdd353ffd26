/* The sampling thread's work: it walks each capture while the process is as it was, and makes events. */
#pragma once

#include "sampler/locations.h"
#include "sampler/pauses.h"
#include "sampler/sampler.h"

enum { RECENT_LOCATIONS = 1024 };

struct recent_location {
    const struct module *module;
    uint64_t address;
    uint32_t number;
};

struct collector {
    struct target_listener listener;
    struct warnings warnings;
    const struct sampler_options *options;
    struct runtime_options runtime_options;
    libunwind_step_function *libunwind_step; /* NULL unless the target is live. */
    struct module_set *modules;
    uint64_t closing_time; /* When unused modules are next looked for. */
    VECTOR(struct watched_process *) processes;
    struct locations locations;
    struct recent_location recent[RECENT_LOCATIONS]; /* By address, to spare most frames a look-up. */
    struct string_table locks;
    struct walk walk;
    managed_frame_vector managed_frames;
    struct batch batch; /* For the owner to pass on. */
    uint64_t image_count;
    uint32_t thread_count;
    VECTOR(uint32_t) free_numbers; /* Of threads that have ended. */
    bool has_seen_owned_wait;      /* For something that a thread can hold, so that a snapshot reads again. */
    bool is_backed_up;             /* The main thread is far behind, so samples are dropped. */

    /* Read these once the sampling thread has ended. */
    uint64_t dropped_samples;
    struct pauses pauses;
    char *advice;
};

void collector_init(struct collector *collector, const struct sampler_options *options);
void collector_deinit(struct collector *collector);
/* What is kept about a process, made at the first call. */
struct watched_process *collector_watch_process(struct collector *collector, struct process *process);
/* Makes events of the runtimes' counters that have changed. */
void collector_read_counters(struct collector *collector, uint64_t time);
void collector_close_unused_modules(struct collector *collector, uint64_t time);
