/* Decides how much of a thread's stack to copy, and learns from each walk. Start with {0}. */
#pragma once

#include "target/target.h"

/* Enough captures for the copy to be widened from the smallest to the largest. */
enum { STACK_PLAN_MAX_ATTEMPTS = 12 };

struct stack_plan {
    uint64_t top;       /* Where the last whole walk ended, or 0. */
    uint64_t reach;     /* The most bytes that one stack has needed. */
    uint64_t other_low; /* The thread's own stack, once a walk has crossed to it from another; or 0. */
    uint64_t other_high;
    bool passes_through_other; /* On its way to a root on the first stack, as where C calls back into Go. */
    /* For bytes that may lie beyond the stack, where a read can do harm. May be NULL. */
    struct memory *careful_memory;
};

/* Room for the copies. Start with {0}; one serves all threads. */
struct stack_buffer {
    uint8_t *bytes;
    size_t size;
};

void stack_buffer_deinit(struct stack_buffer *buffer);
/* Makes room before the thread is stopped, since nothing is allocated while it is. */
void stack_plan_prepare(const struct stack_plan *plan, struct stack_buffer *buffer);
/* How many bytes lie between sp and the root, where an earlier walk tells; or 0. */
uint64_t stack_plan_depth(const struct stack_plan *plan, uint64_t sp);
/* Fills in capture->stacks, given its registers. */
void stack_plan_copy(const struct stack_plan *plan, struct process *process, struct stack_buffer *buffer,
                     struct capture *capture);
/* Returns whether another capture would now get further. */
bool stack_plan_learn(struct stack_plan *plan, const struct capture *capture,
                      const struct walk_outcome *outcome);
