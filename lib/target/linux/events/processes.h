/* The processes and threads whose events are watched. The kernel's records tell of those that come and go. */
#pragma once

#include "target/events.h"
#include "target/linux/events/probes.h"
#include "target/linux/proc/process.h"

struct event_thread {
    struct target_thread base;
    bool is_wanted;
    uint64_t time; /* Of its latest sample. */
    /* One that began as breakpoints were being set can have its own and its creator's. The first seen count.
     */
    int32_t origins[MAX_EVENT_SITES];
};

struct event_process {
    struct linux_process process;
    struct event_process *parent; /* Until either runs another program, or ends. */
    struct map threads;
    uint64_t image; /* The same in a forked child, which has its parent's breakpoints. */
    struct event_sites sites;
    size_t armed_count;
    uint64_t start_time; /* Of its program, where that began while we watched; or 0. */
    uint64_t search_time;
    bool is_left_out;
};

struct event_processes {
    struct target_options options;
    struct event_listener *listener;
    struct probes *probes;
    struct map by_pid;
    struct event_process *first; /* It stays to the end. */
    uint64_t image_count;
    bool has_armed;
};

void event_processes_deinit(struct event_processes *all);
/* NULL where it is gone. */
struct event_process *event_processes_add(struct event_processes *all, int32_t pid,
                                          struct event_process *parent);
void event_processes_remove(struct event_processes *all, struct event_process *process);
/* Tracks the threads that a process already has, and its children's if those are followed. */
struct error *event_processes_track(struct event_processes *all, struct event_process *process);
void event_processes_note_exec(struct event_processes *all, struct event_process *process, uint64_t time);
/* Sets breakpoints at the sites that can be found by now. */
struct error *event_processes_arm(struct event_processes *all, struct event_process *process);

/* Adds it at first sight. */
struct event_thread *event_processes_thread(struct event_processes *all, struct event_process *process,
                                            int32_t id);
void event_processes_rename(struct event_processes *all, struct event_thread *thread, const char *name);
void event_processes_end_thread(struct event_processes *all, struct event_process *process, int32_t id);
