#include "target/linux/stop.h"

#include <errno.h>
#include <sched.h>

#include "target/linux/core_state.h"
#include "target/linux/perf/engine.h"
#include "target/linux/ptrace/guard.h"
#include "target/linux/thread.h"

enum { STALE_RETRIES = 3, DELAYS_IN_AVERAGE = 16 };
/* A thread that is on a core stops sooner than this. */
#define PROMPT_STOP_TIME (200 * MICROSECOND)
/* Another sampler lets go long before. */
#define BRIEF_TRACER_TIME (100 * MILLISECOND)

static void note_refusal(struct linux_target *target, struct thread *thread)
{
    struct proc_status status;
    struct traced_process *traced = thread->traced;
    thread->cause = UNSAMPLED_REFUSED;
    traced->refused_since = traced->refused_since ?: target->tick_time;
    if (traced->was_warned_of || target->tick_time < traced->refused_since + BRIEF_TRACER_TIME ||
        !procfs_read_status(traced->process.folder, &status) || !status.tracer ||
        holder_is_holding(&target->holder, status.tgid))
        return;
    traced->was_warned_of = true;
    warnings_add(target->options.warnings, "process %d is traced by PID %d, and cannot be sampled meanwhile",
                 status.tgid, status.tracer);
}

bool stop_prepare(struct linux_target *target, struct thread *thread)
{
    if (!linux_process_unpark(&thread->traced->process))
        return false;
    stack_plan_prepare(&thread->plan, &target->buffer);
    thread->needs_snapshot =
        target->options.listener->needs_snapshot(target->options.listener, &thread->base);
    return true;
}

/* A thread works on a stop for about as long as the stop takes, unless it has a call or a fault to finish. */
static void note_cost(struct linux_target *target, struct thread *thread, const struct stop *stop,
                      uint64_t delay)
{
    if (stop->was_prompt && stop->thread.call.number == NO_CALL && !thread->new_faults)
        target->stop_delay = (target->stop_delay * (DELAYS_IN_AVERAGE - 1) + delay) / DELAYS_IN_AVERAGE;
    thread->cost_of_stops += target->stop_delay;
}

static bool stop_and_copy(struct linux_target *target, struct thread *thread, struct stop *stop,
                          struct capture *capture)
{
    struct linux_process *process = &thread->traced->process;
    struct hold hold = {.process = process,
                        .pid = process->process.pid,
                        .tid = thread->base.id,
                        .is_own_child = thread->traced->is_own_child,
                        .transfers = thread->guard.transfers};
    struct target_listener *listener = target->options.listener;
    bool shares_our_core = thread->core.state != ON_CORE && thread->stat.processor == sched_getcpu();
    if (!hold_begin(&target->holder, &hold, !shares_our_core, &stop->thread)) {
        if (errno == EPERM)
            note_refusal(target, thread);
        return false;
    }
    *capture = (struct capture){.time = stop->time = clock_now(), .registers = stop->thread.registers};
    stop->count++;
    if (stop->wait) {
        capture->call = stop->wait->call;
        capture->kernel_frames = stop->wait->kernel_frames;
        capture->kernel_frame_count = stop->wait->kernel_frame_count;
    }
    /* The wait for a core is none of our doing. */
    bool was_soon = stop->time - hold.start < PROMPT_STOP_TIME;
    stop->was_prompt = was_soon && !shares_our_core;
    bool is_accepted = !stop->accepts || stop->accepts(target, thread, stop);
    if (is_accepted)
        stack_plan_copy(&thread->plan, &process->process, &target->buffer, capture);
    if (is_accepted && thread->needs_snapshot)
        listener->snapshot(listener, &thread->base, capture);
    if (!thread->core.has_offset && !target->is_snapshot)
        core_state_calibrate(target, thread);
    hold_end(&target->holder, &hold);

    stop->copy_time = hold.end - stop->time;
    listener->paused(listener, hold.end - (was_soon ? hold.start : stop->time));
    note_cost(target, thread, stop, stop->time - hold.start);
    thread->traced->refused_since = 0;
    core_state_note_stop(target, thread, stop->was_prompt);
    guard_note_stop(target, thread, &stop->thread, &hold);
    thread_note_call(thread, &stop->thread.call,
                     stop->thread.registers.value[process->process.arch->stack_pointer]);
    return is_accepted;
}

/* The walk took time, in which the thread may have begun a call that a stop would disturb. */
static bool may_stop_again(struct linux_target *target, struct thread *thread)
{
    struct blocked_thread blocked;
    if (!stop_prepare(target, thread))
        return false;
    if (core_state_read(target, thread) != NOT_RUNNABLE)
        return guard_check(target, thread) == STOP_IS_SAFE;
    return thread->stat.state == 'T' ||
           (thread_read_blocked(target, thread, &blocked) &&
            (system_call_traits(thread_call_name(thread, &blocked.call)) & CALL_RESUMES));
}

bool stop_and_walk(struct linux_target *target, struct thread *thread, struct stop *stop)
{
    for (int attempt = 0; attempt < STACK_PLAN_MAX_ATTEMPTS; attempt++) {
        struct capture capture;
        struct walk_outcome outcome;
        if ((attempt && !may_stop_again(target, thread)) || !stop_and_copy(target, thread, stop, &capture))
            break;
        thread->last_stack = NO_STACK;
        bool wants_more = thread_walk(target, thread, &capture, &outcome);
        /* Code that has no table cannot be analysed once its process is gone. */
        if (!outcome.complete && thread->base.process->has_ended)
            break;
        /* Code may have been replaced before the walk came to it, and a library that is new to us too. */
        bool is_in_doubt = outcome.has_new_module || (outcome.is_stale && attempt < STALE_RETRIES);
        if (!wants_more && !is_in_doubt) {
            perf_thread_note_stopped_walk(thread, &outcome);
            thread->last_stack = RUNNING_STACK;
            return true;
        }
    }
    return false;
}
