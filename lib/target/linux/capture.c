#include "target/linux/capture.h"

#include "base/random.h"
#include "target/linux/accounting.h"
#include "target/linux/blocked.h"
#include "target/linux/core_state.h"
#include "target/linux/perf/engine.h"
#include "target/linux/ptrace/guard.h"
#include "target/linux/stop.h"
#include "target/linux/thread.h"
#include "target/linux/traced_process.h"

enum { MAX_LOOKS = 3, ON_CORE_PERIODS = 32, USUAL_OWED_TICKS = 4 };
enum { DEEP_STACK_SIZE = 256 << 10, TIME_PER_DEEP_COPY = 16 };
#define ON_CORE_TIME (100 * MILLISECOND)
#define SHORT_WAIT (500 * MICROSECOND)
#define USUAL_COPY_TIME (20 * MICROSECOND)
#define USUAL_FAULT_TIME (2 * MICROSECOND)
/* Longer than an exec, or than another sampler holds a thread. */
#define HIDDEN_TIME (500 * MILLISECOND)
#define BRIEF_STOP_TIME (20 * MILLISECOND)

/* A process has no image in the midst of an exec or an exit, or where it may not be read. */
static bool has_image(struct linux_target *target, struct thread *thread)
{
    struct traced_process *traced = thread->traced;
    if (thread->stat.image && traced->image) {
        traced->hidden_since = 0;
        return traced->process.abi;
    }
    if (thread->stat.is_exiting)
        return false;
    traced->hidden_since = traced->hidden_since ?: target->tick_time;
    if (target->tick_time > traced->hidden_since + HIDDEN_TIME && !traced->was_warned_of) {
        traced->was_warned_of = true;
        thread->cause = UNSAMPLED_REFUSED;
        target->statistics.skipped_processes++;
    }
    return false;
}

static bool is_to_be_sampled(const struct thread *thread)
{
    return thread->is_wanted && !thread->has_ended && thread->stat.state != 'Z';
}

/* A stop that meets a page fault lands on the instruction that caused it. */
static enum cpu_place place_of(struct linux_target *target, const struct thread *thread,
                               const struct stop *stop)
{
    if (stop->thread.call.number != NO_CALL)
        return PLACE_KERNEL;
    bool may_be_fault =
        thread->traced->process.abi->tells_faults
            ? stop->thread.is_in_fault && thread->new_faults
            : random_below(&target->random, thread->look_interval) < thread->new_faults * USUAL_FAULT_TIME;
    return may_be_fault ? PLACE_EITHER : PLACE_USER;
}

/*
 * Off its core, a thread is in a call far more often than its time there would have it: it was woken in it,
 * or it woke the thread that took its place. That is better than nothing only if it is never met on a core.
 */
static bool may_judge_calls_off_core(struct linux_target *target, struct thread *thread,
                                     const struct system_call_info *call)
{
    bool may_have_slept =
        thread->core.state != PREEMPTED && call && (call->wait != WAIT_NONE || call->traits);
    return target->tick_time >
               thread->on_core_time + MAX(ON_CORE_PERIODS * target->options.period, ON_CORE_TIME) &&
           (!may_have_slept || account_of(target, thread)->system >= (int64_t)(2 * CPU_CLOCK_STEP));
}

/*
 * Copies of a deep stack get a sixteenth of the thread's time. Each then counts for the deep sightings that
 * were not copied, and for those alone, so shallow code gains nothing by it.
 */
static bool is_copy_due(struct linux_target *target, struct thread *thread, struct stop *stop)
{
    uint64_t sp = stop->thread.registers.value[thread->base.process->arch->stack_pointer];
    stop->is_deep = thread->has_own_account && stack_plan_depth(&thread->plan, sp) > DEEP_STACK_SIZE;
    if (!stop->is_deep ||
        ++thread->deep_sightings * target->options.period >= TIME_PER_DEEP_COPY * thread->deep_copy_time)
        return true;
    account_set_aside(target, thread, stop->place);
    return false;
}

static void pay_for_stop(struct linux_target *target, struct thread *thread, const struct stop *stop)
{
    if (!stop->is_deep)
        return account_pay(target, thread, stop->place, stop->time);
    /* A copy that lost its core says nothing of the next. */
    thread->deep_copy_time = MIN(stop->copy_time, 2 * thread->deep_copy_time + USUAL_COPY_TIME);
    thread->deep_sightings = 0;
    account_pay_with_set_aside(target, thread, stop->place, stop->time);
}

static bool is_worth_paying(struct linux_target *target, struct thread *thread, struct stop *stop)
{
    const struct cpu_account *account = account_of(target, thread);
    const struct system_call_info *call = system_call_find(thread_call_name(thread, &stop->thread.call));
    uint64_t period = target->options.period;
    stop->place = place_of(target, thread, stop);
    /* The kernel's own samples have the user time. */
    if (perf_thread_is_streaming(thread) && stop->place == PLACE_USER)
        return false;
    if (perf_thread_is_streaming(thread))
        stop->place = PLACE_KERNEL;
    /* A thread that has just been born has no stack yet. */
    if (call && starts_with(call->name, "clone") && !stop->thread.result)
        return false;
    bool may_have_been_on_core = stop->was_prompt && !thread->core.has_offset;
    if (call && thread->core.state != ON_CORE && !may_have_been_on_core &&
        !may_judge_calls_off_core(target, thread, call))
        return false;
    /* It fell asleep before the stop came, and the stop woke it. */
    if (call && thread->core.state == ON_CORE && call->traits && core_state_has_left(target, thread))
        return false;
    return cpu_account_can_pay(account, stop->place, period) && is_copy_due(target, thread, stop);
}

/*
 * A thread stops only once it has a core, and meanwhile those that are on one go unseen. So such waits get a
 * third of our time, and go to the threads that are owed most.
 */
static bool may_wait_for_core(struct linux_target *target, const struct cpu_account *account)
{
    int64_t balance = cpu_account_balance(account, PLACE_EITHER);
    target->waiting_balance = MAX(target->waiting_balance, balance);
    return clock_now() >= target->next_wait_time && balance >= target->waiting_balance / 2;
}

static void sample_runnable(struct linux_target *target, struct thread *thread)
{
    const struct cpu_account *account = account_of(target, thread);
    bool is_streaming = perf_thread_is_streaming(thread);
    if (is_streaming ? account->system <= 0
                     : !cpu_account_can_pay(account, PLACE_EITHER, target->options.period))
        return;
    if (!is_streaming)
        target->eventful_time = target->tick_time;
    if (!stop_prepare(target, thread))
        return;
    /* One that was made to leave its core is a fair sample too, but a busy machine offers too many of those.
     */
    enum core_state state = core_state_read(target, thread);
    if (state == NOT_RUNNABLE || state == WOKEN ||
        (state != ON_CORE && cpu_account_balance(account, is_streaming ? PLACE_KERNEL : PLACE_EITHER) <= 0))
        return;
    if (state == ON_CORE)
        thread->on_core_time = target->tick_time;
    else if (is_streaming && !may_judge_calls_off_core(target, thread, NULL))
        return;
    if (!is_streaming && perf_thread_request_sample(target, thread)) {
        thread->core.state = WOKEN;
        return;
    }
    if (state != ON_CORE && !may_wait_for_core(target, account))
        return;
    enum stop_verdict verdict = guard_check(target, thread);
    if (verdict != STOP_IS_SAFE) {
        thread->cause =
            verdict == STOP_IS_DOUBTFUL && !thread->guard.is_known ? thread->cause : UNSAMPLED_SPARED;
        return;
    }
    thread->kernel_tries -= is_streaming;
    struct stop stop = {.accepts = is_worth_paying};
    uint64_t start = clock_now();
    if (stop_and_walk(target, thread, &stop))
        pay_for_stop(target, thread, &stop);
    if (state != ON_CORE && stop.time > start + SHORT_WAIT)
        target->next_wait_time = stop.time + 2 * (stop.time - start);
}

static void note_blocked(struct linux_target *target, struct thread *thread)
{
    struct blocked_thread blocked;
    core_state_calibrate(target, thread);
    /* Its system time since it was last seen in this call was all spent there. */
    if (thread_read_blocked(target, thread, &blocked) && guard_note_wait(thread, &blocked) &&
        !perf_thread_needs_no_stop(target, thread) &&
        cpu_account_balance(account_of(target, thread), PLACE_KERNEL) >= (int64_t)target->options.period &&
        blocked_walk(target, thread, &blocked))
        account_pay(target, thread, PLACE_KERNEL, clock_now());
}

void capture_cpu_time(struct linux_target *target, struct thread *thread)
{
    if (!is_to_be_sampled(thread) || !has_image(target, thread))
        return;
    holder_release_late(&target->holder);
    bool is_runnable = thread->stat.state == 'R';
    if (!is_runnable)
        perf_thread_cancel_sample(target, thread);
    if (perf_thread_stream(target, thread) &&
        (perf_thread_needs_no_stop(target, thread) || !thread->kernel_tries))
        thread->guard.is_known &= is_runnable || !thread->has_run;
    else if (is_runnable)
        sample_runnable(target, thread);
    else if (thread->has_run)
        note_blocked(target, thread);
    thread->has_run &= is_runnable;
}

static void count_owed_ticks(struct linux_target *target, struct thread *thread, uint64_t time,
                             enum run_state state)
{
    thread_count(target, thread, time, thread->owed_ticks, state);
    thread->owed_ticks = 0;
}

static void give_up_owed_ticks(struct linux_target *target, struct thread *thread, enum unsampled_cause cause)
{
    target->statistics.unsampled[cause] += thread->owed_ticks;
    thread_observe(
        target, thread,
        (struct observation){.time = clock_now(), .weight = thread->owed_ticks, .is_unsampled = true});
    thread->owed_ticks = 0;
}

void capture_last_ticks(struct linux_target *target, struct thread *thread)
{
    /* A sample is often on its way for the last few. */
    bool is_loss = thread->owed_ticks > (thread->counted_time ? USUAL_OWED_TICKS : 0);
    if (is_loss && thread->is_wanted && !target->is_snapshot)
        give_up_owed_ticks(target, thread, thread->counted_time ? thread->cause : UNSAMPLED_BRIEF);
    thread->owed_ticks = 0;
}

static void sample_running(struct linux_target *target, struct thread *thread)
{
    /* It was woken, and has had no core since. */
    if (thread->last_stack == BLOCKED_STACK && !thread->has_run)
        return count_owed_ticks(target, thread, target->tick_time, RUN_STATE_RUNNING);
    if (perf_thread_request_sample(target, thread) || !stop_prepare(target, thread) ||
        core_state_read(target, thread) == NOT_RUNNABLE)
        return;
    struct stop stop = {0};
    enum stop_verdict verdict = guard_check(target, thread);
    if (verdict == STOP_IS_SAFE && stop_and_walk(target, thread, &stop)) {
        count_owed_ticks(target, thread, stop.time, RUN_STATE_RUNNING);
    } else if (verdict == STOP_WOULD_MEET_CALL && thread->last_stack == BLOCKED_STACK) {
        count_owed_ticks(target, thread, clock_now(), RUN_STATE_RUNNING);
    } else if (verdict == STOP_DID_HARM && !target->is_snapshot) {
        give_up_owed_ticks(target, thread, UNSAMPLED_SPARED);
    }
}

static bool walk_if_blocked(struct linux_target *target, struct thread *thread)
{
    struct blocked_thread blocked;
    if (thread->last_stack == BLOCKED_STACK && !thread->has_run)
        return true;
    perf_thread_cancel_sample(target, thread);
    if (!target->perf && !target->is_snapshot)
        core_state_calibrate(target, thread);
    if (!target->kernel.has_syscall)
        return blocked_walk_blindly(target, thread);
    if (!thread_read_blocked(target, thread, &blocked))
        return false;
    guard_note_wait(thread, &blocked);
    return blocked_walk(target, thread, &blocked);
}

/* Another sampler's stop is not the thread's state. */
static bool is_briefly_held(struct thread *thread)
{
    if (thread->traced_arrivals != thread->schedule.switches)
        thread->traced_since = clock_now();
    thread->traced_arrivals = thread->schedule.switches;
    return clock_now() < thread->traced_since + BRIEF_STOP_TIME;
}

void capture_wall_time(struct linux_target *target, struct thread *thread)
{
    if (!is_to_be_sampled(thread) || !thread->traced->process.abi) {
        capture_last_ticks(target, thread);
        if (is_to_be_sampled(thread))
            has_image(target, thread);
        return;
    }
    thread->owed_ticks += thread->counted_time || thread->owed_ticks ? target->ticks_due : 1;
    holder_release_late(&target->holder);
    /* Each look may find that it has become another program. */
    for (int look = 0;
         look < MAX_LOOKS && thread->owed_ticks && is_to_be_sampled(thread) && has_image(target, thread);
         look++) {
        if (thread->stat.state == 'R')
            return sample_running(target, thread);
        if (thread->stat.state == 't' && is_briefly_held(thread))
            return;
        if (walk_if_blocked(target, thread))
            return count_owed_ticks(target, thread, target->tick_time, thread->state);
        traced_process_look_at(target, thread);
        thread_read_stat(target, thread);
    }
}

void capture_if_blocked(struct linux_target *target, struct thread *thread)
{
    if (is_to_be_sampled(thread) && has_image(target, thread) && thread->stat.state != 'R' &&
        walk_if_blocked(target, thread))
        thread_count(target, thread, target->tick_time, 1, thread->state);
}

void capture_deferred_ticks(struct linux_target *target, struct thread *thread, uint64_t ticks)
{
    uint64_t used =
        thread->schedule.runtime - MIN(thread->schedule.runtime, thread->counted_schedule.runtime);
    uint64_t awake = MIN(used / target->options.period, ticks);
    if (!is_to_be_sampled(thread) || !thread->counted_time)
        return;
    if (thread->last_stack == BLOCKED_STACK && (thread->has_run || !target->ticks_due)) {
        thread_count(target, thread, target->tick_time - target->tick_interval, ticks - awake, thread->state);
        ticks = awake;
    }
    thread->owed_ticks += ticks;
}
