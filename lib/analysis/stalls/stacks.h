/* What each stack says about a stall, worked out once from its frames. */
#pragma once

#include <regex.h>

#include "analysis/stalls/finder.h"
#include "analysis/time_split.h"

enum call_kind { CALL_NONE, CALL_OTHER, CALL_LOCK, CALL_SLEEP, CALL_EVENTS, CALL_IO };

struct stack_facts {
    uint32_t path;  /* The first stack with the same functions, whatever their addresses. */
    uint32_t place; /* The path without a system call at its end. */
    uint32_t depth; /* Roughly, of the program's own frames. */
    uint32_t frame_count;
    uint16_t roles;         /* Of all its frames. */
    uint16_t request_words; /* A bit for each word in their names that suggests a request to a server. */
    bool matches_idle, is_managed;
    uint8_t call; /* enum call_kind, of the system call at its end. */
    bool listens; /* That call is one that only an event loop or a server makes. */
    bool sends;
};

struct stall_stacks {
    const struct profile *profile;
    const regex_t *idle; /* Or NULL. */
    VECTOR(struct stack_facts) by_stack;
    struct map paths, signs_by_name;
    struct activity_cache activities;
};

struct sample_cause {
    enum stall_cause cause;
    bool is_opaque; /* In a stripped runtime: it could be a GC or the JIT, as the counters may show. */
};

void stall_stacks_deinit(struct stall_stacks *stacks);
struct stack_facts stall_stacks_facts(struct stall_stacks *stacks, uint32_t stack);
struct sample_cause stall_stacks_cause(struct stall_stacks *stacks, const struct sample *sample);

/* A recording of version 1 is judged by the rules of its time, so that its stalls stay the same. */
bool stall_stacks_are_version_1(const struct stall_stacks *stacks);
/* Whether it waits for something that another thread holds. */
bool stall_stacks_wait_for_lock(const struct stall_stacks *stacks, const struct sample *sample);
/* Whether it is blocked in sending, or on the disk. */
bool stall_stacks_wait_for_output(struct stall_stacks *stacks, const struct sample *sample);
/* Whether the stack is at a place, or above it, as in a signal handler. */
bool stall_stacks_is_within(struct stall_stacks *stacks, uint32_t stack, uint32_t place);
/* Whether the expression matches one of its frames. */
bool stall_stacks_match_idle(struct stall_stacks *stacks, const struct sample *sample);
/* Blocked, and not for a mutex, the disk or the runtime's own needs. */
bool stall_stacks_could_be_idle(struct stall_stacks *stacks, const struct sample *sample);
/* In poll or one of its kin. */
bool stall_stacks_wait_for_events(struct stall_stacks *stacks, uint32_t stack);
/* Whether the program has returned from its main function, or called exit. */
bool stall_stacks_shut_down(struct stall_stacks *stacks, uint32_t stack, uint32_t idle_stack);
/* Whether it is the idle wait; also in a loop that was entered again from within, as for a modal dialog. */
bool stall_stacks_wait_alike(struct stall_stacks *stacks, uint32_t stack, uint32_t idle_stack);
