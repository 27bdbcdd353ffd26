/*
 * The perf events behind `record -e`. Each thread that exists gets one for each processor, since only such
 * events can be inherited by later threads and children. All write to one ring for each processor.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/map.h"
#include "space/event_site.h"
#include "target/duty_cycle.h"
#include "target/linux/abi/abi.h"

struct probe_ring {
    int cpu, fd;
    struct perf_event_mmap_page *page;
    size_t size;
};

/* What a breakpoint's samples are of. */
struct probe_origin {
    const struct abi *abi;
    struct event_site site;
    uint64_t image; /* The caller's number for the program that the site is in. */
    int32_t thread; /* That it was set on. */
};

struct probes {
    VECTOR(struct probe_ring) rings;
    uint32_t stack_size;
    pthread_mutex_t lock; /* For the descriptors, which the reader's thread switches. */
    VECTOR(int) trackers, breakpoints;
    bool is_paused;
    VECTOR(struct probe_origin) origins;
    struct map origin_by_id;
};

/* Call probes_deinit after a failure too. */
struct error *probes_init(struct probes *probes);
void probes_deinit(struct probes *probes);
/* Has a thread, and those that it starts, report forks, execs, exits and new code, and count its CPU time. */
struct error *probes_track(struct probes *probes, int32_t thread);
/* A thread that has ended meanwhile is no error. */
struct error *probes_set(struct probes *probes, const struct probe_origin *origin);
/* NULL for an id that is no breakpoint's. */
const struct probe_origin *probes_origin(const struct probes *probes, uint64_t id);

/* These two are safe from any thread. */
void probes_pause(struct probes *probes, bool is_paused);
struct duty_reading probes_read(struct probes *probes);
/* Sets a breakpoint on ourselves, to see that they work on this machine and what a hit costs. */
struct error *probes_try_out(const struct probes *probes, const struct abi *abi, uint64_t *cost);
