#include "target/linux/ptrace/guard.h"

#include "target/linux/core_state.h"

enum { MAX_SPARING_DOUBLINGS = 5, BRIEF_SPARING_PERIODS = 16, MAX_UNKNOWN_LOOKS = 16 };
#define FIRST_SPARING_TIME (100 * MILLISECOND)
/* Of the thread's CPU time. */
#define TRANSFER_TIME (200 * MILLISECOND)
#define SOCKET_TIME SECOND
#define OWN_CODE_TIME (100 * MILLISECOND)

static bool may_be_mid_transfer(const struct thread *thread)
{
    return thread->schedule.runtime < thread->guard.in_transfer_until &&
           thread->stat.user_ticks == thread->guard.transfer_user_ticks;
}

static bool waits_on_sockets(const struct thread *thread)
{
    return thread->schedule.runtime < thread->guard.in_socket_until;
}

static bool may_be_mid_call(const struct thread *thread)
{
    return may_be_mid_transfer(thread) ||
           (waits_on_sockets(thread) && thread->schedule.runtime >= thread->guard.own_code_until);
}

bool guard_note_wait(struct thread *thread, const struct blocked_thread *blocked)
{
    struct stop_guard *guard = &thread->guard;
    struct linux_process *process = &thread->traced->process;
    bool has_stayed = may_be_mid_call(thread), is_large = transfer_is_large(process, &blocked->call);
    guard->is_known = true;
    guard->unknown_looks = 0;
    guard->in_transfer_until = is_large ? thread->schedule.runtime + TRANSFER_TIME : 0;
    guard->transfer_user_ticks = thread->stat.user_ticks;
    if (blocked->sp != guard->wait_sp || blocked->call.arguments[0] != guard->wait_fd ||
        !guard->wait_is_on_socket)
        guard->wait_is_on_socket = transfer_is_on_socket(process, &blocked->call);
    guard->wait_sp = blocked->sp;
    guard->wait_fd = blocked->call.arguments[0];
    if (guard->wait_is_on_socket)
        guard->in_socket_until = thread->schedule.runtime + SOCKET_TIME;
    return has_stayed && (is_large || guard->wait_is_on_socket);
}

void guard_note_own_code(struct thread *thread)
{
    thread->guard.own_code_until = thread->schedule.runtime + OWN_CODE_TIME;
}

enum stop_verdict guard_check(struct linux_target *target, struct thread *thread)
{
    struct stop_guard *guard = &thread->guard;
    if (may_be_mid_call(thread))
        return STOP_WOULD_MEET_CALL;
    if (clock_now() < guard->no_stop_until)
        return STOP_DID_HARM;
    /* It may have been in any call for any time, unless it has not slept from one look to the next. */
    if (!guard->is_known && !thread->core.has_not_slept && ++guard->unknown_looks < MAX_UNKNOWN_LOOKS)
        return STOP_IS_DOUBTFUL;
    return !waits_on_sockets(thread) || core_state_keeps_working(target, thread) ? STOP_IS_SAFE
                                                                                 : STOP_IS_DOUBTFUL;
}

void guard_note_stop(struct linux_target *target, struct thread *thread, const struct stopped_thread *stopped,
                     const struct hold *hold)
{
    struct stop_guard *guard = &thread->guard;
    struct linux_process *process = &thread->traced->process;
    guard->is_known = true;
    guard->unknown_looks = 0;
    guard->in_transfer_until = 0;
    if (stopped->call.number == NO_CALL)
        guard_note_own_code(thread);
    if (stopped->was_restarted && transfer_is_on_socket(process, &stopped->call))
        guard->in_socket_until = thread->schedule.runtime + SOCKET_TIME;
    if (waits_on_sockets(thread))
        thread->core.steady_until = 0;

    guard->transfers = hold->transfers;
    if (hold->effect == TRANSFER_MAY_BE_CUT) {
        guard->no_stop_until = clock_now() + BRIEF_SPARING_PERIODS * target->options.period;
    } else if (hold->effect == TRANSFER_CUT) {
        guard->no_stop_until =
            clock_now() + (FIRST_SPARING_TIME << MIN(guard->cut_calls, (unsigned)MAX_SPARING_DOUBLINGS));
        guard->cut_calls++;
    }
}
