#include "target/linux/capture.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/clock.h"
#include "target/linux/perf/engine.h"
#include "target/linux/ptrace/transfer.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"

enum { STALE_RETRIES = 3, MAX_LOOKS = 3, MAX_SPARING_DOUBLINGS = 5 };
/* Of the thread's CPU time. */
#define LARGE_TRANSFER_TIME (200 * MILLISECOND)
#define FIRST_SPARING_TIME (100 * MILLISECOND)
/* A thread that is on a core stops sooner than this. */
#define PROMPT_STOP_TIME (200 * MICROSECOND)

static struct linux_process *process_of(const struct thread *thread)
{
    return &thread->traced->process;
}

static void warn_of_refusal(struct linux_target *target, struct thread *thread)
{
    struct proc_status status;
    struct traced_process *traced = thread->traced;
    if (traced->was_refused || !procfs_read_status(traced->process.folder, &status) || !status.tracer ||
        holder_is_holding(&target->holder, status.tgid))
        return;
    traced->was_refused = true;
    warnings_add(target->options.warnings, "process %d is traced by PID %d, and cannot be sampled meanwhile",
                 status.tgid, status.tracer);
}

static void note_cut_transfer(struct linux_target *target, struct thread *thread)
{
    target->statistics.partial_transfers++;
    thread->no_stop_until =
        clock_now() + (FIRST_SPARING_TIME << MIN(thread->cut_transfers, MAX_SPARING_DOUBLINGS));
    thread->cut_transfers++;
}

/* The one place where a thread is held. */
static bool stop_and_copy(struct linux_target *target, struct thread *thread, struct stopped_thread *stopped,
                          struct capture *capture, bool *was_prompt)
{
    struct linux_process *process = process_of(thread);
    struct hold hold = {process, process->process.pid, thread->base.id, thread->traced->is_own_child};
    stack_plan_prepare(&thread->plan, &target->buffer);
    struct target_listener *listener = target->options.listener;
    bool needs_snapshot = listener->needs_snapshot(listener, &thread->base);
    bool shares_our_core = thread->stat.processor == sched_getcpu();
    if (!hold_begin(&target->holder, &hold, !shares_our_core, stopped)) {
        if (errno == EPERM)
            warn_of_refusal(target, thread);
        return false;
    }
    *capture = (struct capture){.time = clock_now(), .registers = stopped->registers};
    stack_plan_copy(&thread->plan, &process->process, &target->buffer, capture);
    if (needs_snapshot)
        listener->snapshot(listener, &thread->base, capture);
    hold_end(&target->holder, &hold);

    /* The wait for a core is none of our doing. */
    *was_prompt = capture->time - hold.start < PROMPT_STOP_TIME;
    target->options.listener->paused(target->options.listener,
                                     hold.end - (*was_prompt ? hold.start : capture->time));
    *was_prompt &= !shares_our_core;
    if (transfer_was_cut(process, &stopped->call, stopped->result))
        note_cut_transfer(target, thread);
    return true;
}

static bool stop_and_walk(struct linux_target *target, struct thread *thread, bool must_be_working,
                          uint64_t *time)
{
    bool was_walked = false;
    for (int attempt = 0; attempt < STACK_PLAN_MAX_ATTEMPTS; attempt++) {
        struct stopped_thread stopped;
        struct capture capture;
        struct walk_outcome outcome;
        bool was_prompt;
        if (!stop_and_copy(target, thread, &stopped, &capture, &was_prompt))
            break;
        /* It had been woken and was waiting for a core, which is not where its time went. */
        const char *call = system_call_name(process_of(thread)->abi->calls, stopped.call.number);
        if (must_be_working && !was_prompt && system_call_traits(call) &&
            !(system_call_traits(call) & (CALL_SENDS | CALL_RECEIVES)) &&
            thread->credit.owed < 64 * target->options.period)
            return false;
        /* A thread that has just been born has no stack yet. */
        if (call && starts_with(call, "clone") && !stopped.result && must_be_working)
            return false;
        *time = capture.time;
        was_walked = true;
        thread->last_stack = RUNNING_STACK;
        bool wants_more = thread_walk(target, thread, &capture, &outcome);
        /* Code that has no table cannot be analysed once its process is gone. */
        if (!outcome.complete && thread->base.process->has_ended)
            break;
        /* A walk that came late to code that is being replaced is worth another try. */
        if (!wants_more && !(outcome.is_stale && attempt < STALE_RETRIES))
            return true;
        /* A stack that a second capture would mend is not worth a stop that may do harm. */
        if (capture.time < thread->no_stop_until)
            return true;
    }
    if (was_walked)
        thread->last_stack = NO_STACK;
    return false;
}

/* It was blocked in a large write, and has run no code of its own since: it is probably still in it. */
static bool may_be_mid_transfer(const struct thread *thread)
{
    return thread->schedule.runtime < thread->in_large_transfer_until &&
           thread->stat.user_ticks == thread->large_transfer_user_ticks;
}

static void capture_by_stopping(struct linux_target *target, struct thread *thread)
{
    bool is_cpu_mode = target->options.mode == MODE_CPU;
    uint64_t time = clock_now();
    if (time < thread->no_stop_until || may_be_mid_transfer(thread)) {
        if (!is_cpu_mode && thread->last_stack != NO_STACK)
            thread_count(target, thread, time, thread_take_weight(target, thread), RUN_STATE_RUNNING);
        return;
    }
    thread->in_large_transfer_until = 0;
    if (stop_and_walk(target, thread, is_cpu_mode, &time))
        thread_count(target, thread, time, thread_take_weight(target, thread), RUN_STATE_RUNNING);
}

static enum run_state state_of(const struct thread *thread)
{
    char state = thread->stat.state;
    return state == 'D'                   ? RUN_STATE_UNINTERRUPTIBLE
           : state == 'T' || state == 't' ? RUN_STATE_STOPPED
                                          : RUN_STATE_SLEEPING;
}

static const char *wait_name(const struct thread *thread, const struct call *call)
{
    if (state_of(thread) == RUN_STATE_STOPPED)
        return "stopped";
    if (call->number == NO_CALL)
        return "page_fault";
    const char *name = system_call_name(process_of(thread)->abi->calls, call->number);
    return name ? name : "system_call";
}

/* Returns whether its CPU time since it was last seen in this transfer was all the kernel's. */
static bool note_transfer(struct thread *thread, const struct call *call)
{
    bool has_stayed = may_be_mid_transfer(thread);
    bool is_large = transfer_is_large(process_of(thread), call);
    thread->in_large_transfer_until = is_large ? thread->schedule.runtime + LARGE_TRANSFER_TIME : 0;
    thread->large_transfer_user_ticks = thread->stat.user_ticks;
    return is_large && has_stayed;
}

static bool has_stayed_blocked(struct linux_target *target, struct thread *thread)
{
    struct proc_schedstat now;
    return thread_read_schedule(target, thread, &now) && now.switches == thread->schedule.switches;
}

/* A stop is the only way to the other registers, and is taken only where the thread cannot tell. */
static bool may_stop_for_registers(const struct linux_target *target, const struct thread *thread,
                                   const char *call)
{
    return thread->stat.state == 'T' ||
           (thread->stat.state == 'S' && target->options.engine != ENGINE_PERF &&
            (system_call_traits(call) & CALL_RESUMES) && clock_now() >= thread->no_stop_until);
}

/* False where the thread ran meanwhile, so that the copy may be torn. */
static bool walk_blocked(struct linux_target *target, struct thread *thread,
                         const struct blocked_thread *blocked)
{
    struct linux_process *process = process_of(thread);
    struct walk_outcome outcome = {0};
    struct capture capture = {.time = clock_now()};
    process->abi->registers_of_blocked(blocked, &process->process.memory, &capture.registers);
    const char *wait = wait_name(thread, &blocked->call);
    capture.call.name = wait;
    memcpy(capture.call.arguments, blocked->call.arguments, sizeof capture.call.arguments);
    struct target_listener *listener = target->options.listener;
    bool wants_more = true;
    for (int attempt = 0; attempt < STACK_PLAN_MAX_ATTEMPTS && wants_more; attempt++) {
        stack_plan_prepare(&thread->plan, &target->buffer);
        stack_plan_copy(&thread->plan, &process->process, &target->buffer, &capture);
        if (listener->needs_snapshot(listener, &thread->base))
            listener->snapshot(listener, &thread->base, &capture);
        if (!has_stayed_blocked(target, thread))
            return false;
        thread->last_stack = NO_STACK;
        wants_more = thread_walk(target, thread, &capture, &outcome);
    }
    thread->last_stack = BLOCKED_STACK;
    if (outcome.needs_registers && may_stop_for_registers(target, thread, wait) &&
        has_stayed_blocked(target, thread))
        stop_and_walk(target, thread, false, &capture.time);
    /* After a stop the kernel goes on with a timed wait under this name. */
    if (strcmp(wait, "restart_syscall") != 0 || !thread->wait)
        thread->wait = wait;
    if (thread->last_stack != NO_STACK)
        thread->last_stack = BLOCKED_STACK;
    thread->state = state_of(thread);
    thread->has_run = false;
    return true;
}

static void capture_running(struct linux_target *target, struct thread *thread)
{
    target->eventful_time = target->tick_time;
    if (!perf_thread_request_sample(target, thread))
        capture_by_stopping(target, thread);
}

static void sample_wall_time(struct linux_target *target, struct thread *thread)
{
    for (int look = 0; look < MAX_LOOKS && !thread->has_ended; look++) {
        struct blocked_thread blocked;
        bool is_unchanged =
            thread->last_stack == BLOCKED_STACK && !thread->has_run && thread->stat.state != 'R';
        if (!is_unchanged && thread->stat.state == 'R')
            return capture_running(target, thread);
        if (!is_unchanged && thread_read_blocked(target, thread, &blocked)) {
            perf_thread_cancel_sample(target, thread);
            note_transfer(thread, &blocked.call);
            is_unchanged = walk_blocked(target, thread, &blocked);
        }
        if (is_unchanged)
            return thread_count(target, thread, target->tick_time, thread_take_weight(target, thread),
                                thread->state);
        traced_process_look_at(target, thread);
        thread_read_stat(target, thread);
    }
}

static void sample_cpu_time(struct linux_target *target, struct thread *thread)
{
    if (perf_thread_stream(target, thread))
        return;
    bool is_due = cpu_credit_is_due(&thread->credit, target->options.period);
    if (thread->stat.state == 'R') {
        if (is_due)
            capture_running(target, thread);
        return;
    }
    struct blocked_thread blocked;
    if (!thread->has_run || !thread_read_blocked(target, thread, &blocked))
        return;
    if (note_transfer(thread, &blocked.call) && is_due && walk_blocked(target, thread, &blocked))
        thread_count(target, thread, clock_now(), thread_take_weight(target, thread), RUN_STATE_RUNNING);
    thread->has_run = false;
}

void capture_if_due(struct linux_target *target, struct thread *thread)
{
    if (!thread->is_wanted || thread->has_ended || thread->stat.state == 'Z' || !process_of(thread)->abi)
        return;
    if (target->options.mode == MODE_WALL)
        thread->owed_ticks += thread->counted_time || thread->owed_ticks ? target->ticks_due : 1;
    /* It is in the midst of an exec or an exit. */
    if (!thread->stat.image)
        return;
    perf_thread_close_if_idle(target, thread);
    if (target->options.mode == MODE_CPU)
        sample_cpu_time(target, thread);
    else if (thread->owed_ticks)
        sample_wall_time(target, thread);
}
