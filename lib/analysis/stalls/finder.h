/*
 * Finds the stretches in which a thread does not come back to its idle wait. It is fed a wall-mode profile's
 * samples and counter readings, and keeps only a window of them.
 */
#pragma once

#include "analysis/thread_groups.h"
#include "profile/stack_compaction.h"

enum stall_cause {
    STALL_CPU,
    STALL_LOCK,
    STALL_SLEEP,
    STALL_IO,
    STALL_GC,
    STALL_JIT,
    STALL_STATIC_CONSTRUCTOR,
    STALL_LIBRARY_LOAD,
    STALL_OTHER,
    STALL_STARVED,
    STALL_CAUSE_COUNT,
};

enum { STALL_MAX_WITNESSES = 8, STALL_MAX_PARTS = 4, TURNS_MAX_EXTRAS = 3 };

/* Another thread of the process, and the stack that it had most during a stall. */
struct stall_witness {
    uint32_t thread, stack;
    uint32_t lock; /* That it waited for there, and its owner; as in a sample. */
    int32_t owner;
    bool was_running;
    bool is_holder; /* Of the stall's lock. It then comes first, with the stack that it had as the holder. */
};

/* The part of a stall that has one cause. */
struct stall_part {
    enum stall_cause cause;
    uint32_t stack;
    uint64_t duration;
};

struct stall {
    uint64_t start, duration;
    uint32_t thread;
    uint32_t stack; /* The heaviest of those that have the cause. */
    uint32_t focus; /* As much of that stack as most of those samples share. */
    enum stall_cause cause;
    bool was_under_way; /* At the thread's first sample. */
    bool has_ended;     /* False where the samples end first. */
    uint32_t lock;      /* The one that it waited for longest, and its owner; as in a sample. */
    int32_t owner;
    struct stall_part parts[STALL_MAX_PARTS]; /* The longest first, which has the stall's cause. */
    size_t part_count;
    /* For a lock or a GC. Those that ran come first, then those whose wait changed most recently. */
    struct stall_witness witnesses[STALL_MAX_WITNESSES];
    size_t witness_count, unlisted_witness_count;
};

/* The times for which a loop stayed away from its idle wait, however short. */
struct turn_summary {
    uint32_t thread;
    uint64_t count, median, percentile_99, worst;
    uint64_t slow_count, slow_length; /* Of those that took this long or more: about twice the median. */
    /* Where the slow ones spent their extra time, most first. The times are for an average turn. */
    struct turn_extra {
        uint32_t stack;
        uint64_t slow_time, usual_time;
    } extras[TURNS_MAX_EXTRAS];
    size_t extra_count;
};

/* All but `stall` may be NULL. */
struct stall_listener {
    /* One thread's stalls come in time order. */
    void (*stall)(struct stall_listener *self, const struct stall *stall);
    /* The stack that was taken as a thread's idle wait, and any later choice; 0 where it has none. */
    void (*idle_wait)(struct stall_listener *self, uint32_t thread, uint32_t stack);
    /*
     * From stall_finder_catch_up, once a stall is long enough. `stall` follows when it is over, unless
     * `idle_wait` comes first with the news that it was none.
     */
    void (*stall_began)(struct stall_listener *self, const struct stall *stall);
    /* These two are for any threads, watched or not, and come once it has lasted as long as a stall. */
    void (*deadlock)(struct stall_listener *self, uint64_t start, const struct deadlock *deadlock);
    void (*exhausted_pool)(struct stall_listener *self, uint64_t start, const thread_group_vector *workers);
    /* At the end, for each watched thread that made many turns. */
    void (*turns)(struct stall_listener *self, const struct turn_summary *turns);
};

struct stall_options {
    uint64_t over;              /* The shortest stall. */
    const char *idle;           /* An extended regular expression for a frame of the idle wait; or NULL. */
    const char *const *threads; /* As for thread_filter_matches. NULL for the main thread, and those of
                                   children that clearly have a loop. */
    bool from_launch;           /* What comes before the first idle wait is start-up, and no stall. */
    struct stall_listener *listener;
};

struct stall_finder;

/* Fails only for a bad expression. The options must last as long as the finder. */
struct error *stall_finder_create(const struct profile *profile, const struct stall_options *options,
                                  struct stall_finder **created);
void stall_finder_destroy(struct stall_finder *finder);

/* Takes the samples of all threads, watched or not. */
struct profile_sink *stall_finder_sink(struct stall_finder *finder);
/* For live use: reports what has ended or begun. Without it, the idle wait is chosen from more evidence. */
void stall_finder_catch_up(struct stall_finder *finder);
/* Whether no watched thread could be at the start of a stall, so that fewer samples will do for now. */
bool stall_finder_is_calm(struct stall_finder *finder);
void stall_finder_keep_stacks(struct stall_finder *finder, struct stack_compaction *compaction);
/* Reports the rest. Returns how many threads were watched. */
size_t stall_finder_finish(struct stall_finder *finder);

/* "cpu", "lock", "static-constructor" and so on. */
const char *stall_cause_name(enum stall_cause cause);
