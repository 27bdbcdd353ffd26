#include "target/linux/core_state.h"

#include <sched.h>

#include "target/linux/thread.h"

/* Several times what it takes to wake, find nothing to do, and sleep again. */
#define WORKING_TIME (25 * MICROSECOND)
#define CALIBRATION_INTERVAL SECOND

static int64_t offset_of(const struct switch_counts *counts)
{
    return (int64_t)(counts->sleeps + counts->preemptions - counts->schedule.switches);
}

static enum core_state classify(struct core_history *history, const struct switch_counts *now)
{
    const struct switch_counts *before = &history->counts;
    if (!now->is_runnable)
        return NOT_RUNNABLE;
    /* Its time has grown with no arrival, so it was on a core when it seemed not to be. */
    if (history->state != ON_CORE && history->state != NOT_RUNNABLE && history->has_counts &&
        now->schedule.switches == before->schedule.switches &&
        now->schedule.runtime > before->schedule.runtime)
        history->has_offset = false;
    if (!history->has_offset)
        return MAYBE_WOKEN;
    if (offset_of(now) < history->offset)
        return ON_CORE;
    history->offset = offset_of(now);
    bool has_slept = now->sleeps != before->sleeps;
    if (now->preemptions != before->preemptions)
        return has_slept ? MAYBE_WOKEN : PREEMPTED;
    return has_slept || history->state == NOT_RUNNABLE ? WOKEN
           : history->state == ON_CORE                 ? MAYBE_WOKEN
                                                       : history->state;
}

enum core_state core_state_read(struct linux_target *target, struct thread *thread)
{
    struct core_history *history = &thread->core;
    /* A thread that only computes is spared the reading. Any wait that it has begun is short. */
    if (history->steady_arrivals == thread->schedule.switches && clock_now() < history->steady_until)
        return history->state = ON_CORE;
    struct switch_counts now;
    if (!thread_read_switches(target, thread, &now))
        return NOT_RUNNABLE;
    history->has_offset &= target->kernel.has_schedstat;
    history->state = classify(history, &now);
    history->has_not_slept = history->has_counts && now.sleeps == history->counts.sleeps;
    history->counts = now;
    history->has_counts = true;
    return history->state;
}

bool core_state_keeps_working(struct linux_target *target, struct thread *thread)
{
    struct core_history *history = &thread->core;
    struct switch_counts before = history->counts;
    if (history->state == WOKEN || !history->has_offset)
        return history->state != WOKEN && history->has_not_slept;
    bool was_on_core = history->state == ON_CORE;
    if (!was_on_core && thread->stat.processor != sched_getcpu())
        return false;
    if (!was_on_core)
        sleep_for(2 * WORKING_TIME);
    for (uint64_t end = clock_now() + WORKING_TIME; was_on_core && clock_now() < end;) {
    }
    history->steady_until = 0;
    enum core_state state = core_state_read(target, thread);
    const struct proc_schedstat *now = &history->counts.schedule;
    return state != NOT_RUNNABLE && history->has_not_slept &&
           ((was_on_core && state == ON_CORE && now->switches == before.schedule.switches) ||
            (!was_on_core && now->runtime >= before.schedule.runtime + WORKING_TIME));
}

bool core_state_has_left(struct linux_target *target, struct thread *thread)
{
    struct proc_schedstat now;
    return thread_read_schedule(target, thread, &now) &&
           now.switches > MAX(thread->schedule.switches, thread->core.counts.schedule.switches);
}

void core_state_calibrate(struct linux_target *target, struct thread *thread)
{
    struct core_history *history = &thread->core;
    struct proc_schedstat before;
    struct switch_counts now;
    if (!target->kernel.has_schedstat ||
        (history->has_offset && target->tick_time < history->offset_time + CALIBRATION_INTERVAL) ||
        !thread_read_schedule(target, thread, &before) || !thread_read_switches(target, thread, &now) ||
        now.is_runnable || now.schedule.switches != before.switches)
        return;
    history->offset = offset_of(&now);
    history->offset_time = target->tick_time;
    history->counts = now;
    history->state = NOT_RUNNABLE;
    history->has_offset = history->has_counts = true;
}

void core_state_note_stop(struct linux_target *target, struct thread *thread, bool was_prompt)
{
    struct core_history *history = &thread->core;
    history->steady_arrivals = thread->schedule.switches + 1;
    history->steady_until =
        was_prompt && history->state == ON_CORE ? clock_now() + 2 * target->options.period : 0;
    /* It is off its core until it has been let go, and its next arrival is no work of its own. */
    history->counts.sleeps += history->state != NOT_RUNNABLE;
    history->counts.schedule.runtime = UINT64_MAX;
    history->state = WOKEN;
}
