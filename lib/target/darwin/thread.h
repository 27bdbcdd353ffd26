/* Samples one thread. */
#pragma once

#include "target/cpu_credit.h"
#include "target/darwin/task.h"
#include "target/stack_plan.h"

/* What the sampling of all threads shares. */
struct sampling {
    struct target_options options;
    struct stack_buffer buffer;
    uint64_t random;
    uint64_t lost_samples;
};

struct thread {
    struct target_thread public;
    struct task *task;
    thread_act_t port;
    bool is_wanted;
    bool is_listed; /* In the task's latest list. */
    enum run_state state;
    uint64_t cpu_time;
    bool stack_is_current; /* It has not run since its last walk. */
    struct cpu_credit credit;
    struct stack_plan plan;
};

/*
 * Takes over the send right; NULL where the thread has ended already. A new thread is charged for all the
 * CPU time that it has used.
 */
struct thread *thread_open(struct sampling *sampling, struct task *task, thread_act_t port, bool is_main,
                           bool is_new);
void thread_close(struct sampling *sampling, struct thread *thread);

/* Takes a sample if the thread's CPU time calls for one. */
void thread_sample_cpu(struct sampling *sampling, struct thread *thread);
/* Takes a sample, whatever the thread is doing. */
void thread_sample_wall(struct sampling *sampling, struct thread *thread, uint32_t weight);
