#include "target/linux/blocked.h"

#include <string.h>

#include "target/linux/kernel_frames.h"
#include "target/linux/stop.h"
#include "target/linux/thread.h"

/* A stop brings a blocked thread to a core twice: to stop, and to go back to its wait. */
enum { ARRIVALS_PER_STOP = 2 };

static enum run_state state_of(const struct thread *thread)
{
    char state = thread->stat.state;
    return state == 'D'                   ? RUN_STATE_UNINTERRUPTIBLE
           : state == 'T' || state == 't' ? RUN_STATE_STOPPED
                                          : RUN_STATE_SLEEPING;
}

/* Whether the kernel function that it sleeps in has one of these words in its name. */
static bool sleeps_in(const struct thread *thread, const char *const *words)
{
    AUTO_TEXT function = {0};
    procfs_read_thread_file(thread->base.process->pid, thread->base.id, "wchan", &function);
    while (*words && !strstr(text_string(&function), *words))
        words++;
    return *words;
}

static const char *wait_name(const struct thread *thread, const struct blocked_thread *blocked,
                             enum run_state *state)
{
    static const char *const freezers[] = {"refrigerator", "freezer", "get_signal", NULL};
    *state = state_of(thread);
    if (*state == RUN_STATE_STOPPED)
        return "stopped";
    if (blocked->call.number == NO_CALL && sleeps_in(thread, freezers)) {
        *state = RUN_STATE_STOPPED;
        return "frozen";
    }
    if (blocked->call.number == NO_CALL)
        return "page_fault";
    const char *name = thread_call_name(thread, &blocked->call) ?: "system_call";
    /* After a stop the kernel goes on with a timed wait under this name. */
    bool goes_on = strcmp(name, "restart_syscall") == 0 && thread->timed_call.name &&
                   thread->timed_call.sp == blocked->sp;
    return goes_on ? thread->timed_call.name : name;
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
            (system_call_traits(call) & CALL_RESUMES) && clock_now() >= thread->guard.no_stop_until);
}

/* Its wait may have ended just before the stop. ARM shows a call that will be resumed before it began. */
static bool is_in_same_wait(struct linux_target *target, struct thread *thread, struct stop *stop)
{
    (void)target;
    const struct registers *registers = &stop->thread.registers;
    const struct blocked_thread *blocked = stop->blocked;
    return registers->value[thread->base.process->arch->stack_pointer] == blocked->sp &&
           (blocked->pc | 1) - (registers->pc | 1) <= sizeof(uint32_t) &&
           (blocked->call.number == NO_CALL || stop->thread.call.arguments[1] == blocked->call.arguments[1]);
}

static bool is_back_in_wait(const struct thread *thread, const struct blocked_thread *blocked)
{
    const struct blocked_thread *before = &thread->stopped_wait;
    return thread->last_stack == BLOCKED_STACK &&
           thread->schedule.switches <= thread->stopped_wait_arrivals && state_of(thread) == thread->state &&
           blocked->sp == before->sp && blocked->pc == before->pc &&
           memcmp(blocked->call.arguments, before->call.arguments, sizeof before->call.arguments) == 0;
}

static bool copy_and_walk(struct linux_target *target, struct thread *thread, struct capture *capture,
                          struct walk_outcome *outcome)
{
    struct target_listener *listener = target->options.listener;
    bool wants_more = true;
    for (int attempt = 0; attempt < STACK_PLAN_MAX_ATTEMPTS && wants_more; attempt++) {
        /* Asking finds the runtimes, which can vouch only for what is captured after that. */
        bool needs_snapshot = listener->needs_snapshot(listener, &thread->base);
        capture->time = clock_now();
        stack_plan_prepare(&thread->plan, &target->buffer);
        stack_plan_copy(&thread->plan, thread->base.process, &target->buffer, capture);
        if (needs_snapshot)
            listener->snapshot(listener, &thread->base, capture);
        if (!has_stayed_blocked(target, thread))
            return false;
        thread->last_stack = NO_STACK;
        wants_more = thread_walk(target, thread, capture, outcome);
    }
    return true;
}

bool blocked_walk(struct linux_target *target, struct thread *thread, const struct blocked_thread *blocked)
{
    if (is_back_in_wait(thread, blocked)) {
        thread->has_run = false;
        return true;
    }
    struct linux_process *process = &thread->traced->process;
    struct walk_outcome outcome = {0};
    struct capture capture = {0};
    enum run_state state;
    process->abi->registers_of_blocked(blocked, &process->process.memory, &capture.registers);
    thread_note_call(thread, &blocked->call, blocked->sp);
    capture.call.name = wait_name(thread, blocked, &state);
    memcpy(capture.call.arguments, blocked->call.arguments, sizeof capture.call.arguments);
    if (target->kernel_symbols && target->options.mode == MODE_WALL)
        kernel_frames_of_blocked(target->kernel_symbols, thread->base.id, &capture, target->options.warnings);
    if (!copy_and_walk(target, thread, &capture, &outcome))
        return false;
    if (outcome.needs_registers && may_stop_for_registers(target, thread, capture.call.name)) {
        struct stop stop = {.accepts = is_in_same_wait, .blocked = blocked, .wait = &capture};
        thread->last_stack = BLOCKED_STACK;
        if (stop_prepare(target, thread) && has_stayed_blocked(target, thread) &&
            stop_and_walk(target, thread, &stop)) {
            thread->stopped_wait = *blocked;
            thread->stopped_wait_arrivals =
                thread->schedule.switches + (uint64_t)ARRIVALS_PER_STOP * stop.count;
        } else if (thread->last_stack == NO_STACK || !has_stayed_blocked(target, thread)) {
            thread->last_stack = NO_STACK;
            return false;
        }
    }
    thread->last_stack = BLOCKED_STACK;
    thread->wait = capture.call.name;
    thread->state = state;
    thread->has_run = false;
    return true;
}

bool blocked_walk_blindly(struct linux_target *target, struct thread *thread)
{
    static const char *const resumed_waits[] = {"futex",       "nanosleep", "poll_schedule",
                                                "do_sys_poll", "do_select", "do_wait",
                                                "sigsuspend",  "pause",     NULL};
    if (thread->last_stack == BLOCKED_STACK && thread->schedule.switches <= thread->stopped_wait_arrivals) {
        thread->has_run = false;
        return true;
    }
    if (!target->has_warned_of_waits)
        warnings_add(target->options.warnings,
                     "this kernel lacks /proc/PID/syscall (CONFIG_HAVE_ARCH_TRACEHOOK), so a thread that "
                     "waits for I/O shows no stack");
    target->has_warned_of_waits = true;
    struct stop stop = {0};
    thread->state = state_of(thread);
    thread->last_stack = NO_STACK;
    if (!stop_prepare(target, thread) || target->options.engine == ENGINE_PERF ||
        !(thread->stat.state == 'T' ||
          (sleeps_in(thread, resumed_waits) && has_stayed_blocked(target, thread))) ||
        !stop_and_walk(target, thread, &stop))
        return has_stayed_blocked(target, thread);
    enum run_state state;
    struct blocked_thread blocked = {
        .call = stop.thread.call,
        .sp = stop.thread.registers.value[thread->base.process->arch->stack_pointer]};
    if (blocked.call.number == NO_CALL && thread->state != RUN_STATE_STOPPED)
        return false;
    thread->wait = wait_name(thread, &blocked, &state);
    thread->last_stack = BLOCKED_STACK;
    thread->stopped_wait_arrivals = thread->schedule.switches + (uint64_t)ARRIVALS_PER_STOP * stop.count;
    thread->has_run = false;
    return true;
}
