#include "target/linux/ptrace/hold.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/linux/inject/injection.h"
#include "target/linux/ptrace/wait_status.h"
#include "target/linux/ptrace/watchdog.h"

#define SPIN_TIME (60 * MICROSECOND)
#define NAP_TIME MILLISECOND
/* A runnable thread stops only once it gets a core. */
#define PATIENCE (250 * MILLISECOND)

enum progress { NOT_YET, STOPPED, GONE };

/*
 * WNOWAIT matters: waiting for real would clear the signal that the thread stopped for, which would then be
 * lost if we died before letting go. Before Linux 4.7 only the first thread can be waited for in that way.
 */
static bool peek(const struct hold *hold, siginfo_t *report)
{
    int flags = WSTOPPED | WEXITED | WNOHANG | WNOWAIT, status;
    if (waitid(P_PID, (id_t)hold->tid, report, flags | __WALL) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    if (hold->tid == hold->pid)
        return waitid(P_PID, (id_t)hold->tid, report, flags) == 0;
    pid_t waited = waitpid(hold->tid, &status, __WALL | WNOHANG);
    if (waited > 0) {
        report->si_pid = waited;
        report->si_code = WIFSTOPPED(status) ? CLD_TRAPPED : CLD_EXITED;
        report->si_status = status >> 8;
    }
    return waited >= 0;
}

static enum progress check(struct hold *hold)
{
    siginfo_t report = {0};
    if (hold->is_stopped)
        return STOPPED;
    while (!peek(hold, &report)) {
        /* A thread that calls exec takes over the first thread's id. */
        if (hold->tid == hold->pid)
            return GONE;
        hold->tid = hold->pid;
        if (ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL) != 0)
            return GONE;
    }
    if (!report.si_pid)
        return NOT_YET;
    if (report.si_code == CLD_TRAPPED) {
        bool is_event = report.si_status >> 8 == PTRACE_EVENT_STOP;
        hold->is_call_stop = report.si_status == SYSTEM_CALL_STOP;
        hold->signal = is_event || hold->is_call_stop ? 0 : report.si_status & 0x7f;
        hold->is_job_stop = is_event && (report.si_status & 0x7f) != SIGTRAP;
        hold->is_stopped = true;
        return STOPPED;
    }
    /* Its parent hears of its end only after the tracer has. */
    if (!hold->is_own_child || hold->tid != hold->pid)
        waitpid(hold->tid, NULL, WNOHANG | __WALL);
    return GONE;
}

static bool inspect(struct holder *holder, struct hold *hold, struct stopped_thread *stopped)
{
    struct linux_process *process = hold->process;
    /* A stop by job control would have interrupted the call without us. */
    if (!process || !process->abi ||
        !process->abi->inspect(hold->pid, hold->tid, &process->process.memory, !hold->is_job_stop, stopped))
        return false;
    holder->restarted_calls += stopped->was_restarted;
    transfer_clear_error(process, stopped);
    /* Once it runs again, the call's arguments in memory may change. */
    hold->effect = transfer_effect_of_stop(process, stopped, &hold->transfers);
    holder->partial_transfers += hold->effect == TRANSFER_CUT;
    holder->short_batches += hold->effect == TRANSFER_MAY_BE_CUT;
    bool is_connect = stopped->call.number == system_call_number(process->abi->calls, "connect");
    hold->call_stops_left = stopped->was_restarted && is_connect && !hold->signal ? 2 : 0;
    return true;
}

/*
 * A connect that is made again times out with EALREADY, where the first would have with EINPROGRESS. So it is
 * followed, through the stops at its start and its end. Returns whether another stop will come.
 */
static bool follow_connect(struct hold *hold)
{
    struct injected_registers registers;
    if (hold->is_call_stop && !--hold->call_stops_left && hold->process &&
        injected_registers_load(hold->process->process.arch, hold->tid, &registers)) {
        int32_t result = (int32_t)injected_register(&registers, registers.abi->result);
        /* A signal that is ignored reaches a traced thread all the same, and needs the usual repair. */
        if (result == -EINTR)
            return ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL) == 0 &&
                   ptrace(PTRACE_CONT, hold->tid, NULL, NULL) == 0;
        injection_set_result(&registers, -EINPROGRESS);
        if (result == -EALREADY)
            injected_registers_store(hold->tid, &registers);
    }
    return hold->call_stops_left &&
           ptrace(PTRACE_SETOPTIONS, hold->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0 &&
           ptrace(PTRACE_SYSCALL, hold->tid, NULL, NULL) == 0;
}

/* False where the thread must still be waited for, as when it has been killed meanwhile. */
static bool detach(struct hold *hold)
{
    hold->is_stopped = false;
    if (hold->call_stops_left && follow_connect(hold))
        return false;
    return ptrace(PTRACE_DETACH, hold->tid, NULL, (long)hold->signal) == 0;
}

/* A signal handler may call this. */
static void collect_ended(void *context)
{
    struct holder *holder = context;
    for (size_t i = 0; i < holder->late_count; i++) {
        /* One that was stopped may have been killed since. */
        bool was_stopped = holder->late[i].is_stopped;
        holder->late[i].is_stopped = false;
        if (check(&holder->late[i]) == NOT_YET)
            holder->late[i].is_stopped = was_stopped;
    }
}

bool holder_init(struct holder *holder)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    *holder = (struct holder){.child_signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK)};
    holder->watchdog = watchdog_create();
    return holder->child_signals >= 0;
}

static void drain_signals(const struct holder *holder)
{
    struct signalfd_siginfo signal;
    while (read(holder->child_signals, &signal, sizeof signal) > 0) {
    }
}

static void nap(const struct holder *holder)
{
    struct timespec limit = to_timespec(NAP_TIME);
    if (ppoll(&(struct pollfd){.fd = holder->child_signals, .events = POLLIN}, 1, &limit, NULL) > 0)
        drain_signals(holder);
}

void holder_release_all(struct holder *holder)
{
    for (int naps = 0; holder->late_count && naps < 20; naps++) {
        nap(holder);
        holder_release_late(holder);
    }
}

void holder_deinit(struct holder *holder)
{
    watchdog_destroy(holder->watchdog);
    close_indirect(&holder->child_signals);
}

static void update_watchdog(struct holder *holder)
{
    for (size_t i = 0; i < holder->late_count; i++)
        if (!holder->late[i].is_zombie)
            return watchdog_arm(holder->watchdog);
    watchdog_disarm(holder->watchdog);
}

static char state_of(const struct hold *hold)
{
    char name[32];
    struct proc_stat stat;
    snprintf(name, sizeof name, "task/%d", hold->tid);
    AUTO_CLOSE int folder = hold->process ? linux_process_open_path(hold->process, name, O_PATH) : -1;
    return procfs_read_stat(folder, &stat) ? stat.state : 'X';
}

void holder_release_late(struct holder *holder)
{
    if (!holder->late_count)
        return;
    for (size_t i = holder->late_count; i--;) {
        struct hold *hold = &holder->late[i];
        struct stopped_thread stopped;
        enum progress progress = check(hold);
        if (progress == STOPPED && !hold->is_call_stop) {
            hold->call_stops_left = 0;
            inspect(holder, hold, &stopped);
        }
        if (progress == GONE || (progress == STOPPED && detach(hold)))
            *hold = holder->late[--holder->late_count];
    }
    update_watchdog(holder);
}

void holder_forget_process(struct holder *holder, const struct linux_process *process)
{
    for (size_t i = 0; i < holder->late_count; i++)
        if (holder->late[i].process == process)
            holder->late[i].process = NULL;
}

bool holder_is_holding(const struct holder *holder, pid_t tid)
{
    for (size_t i = 0; i < holder->late_count; i++)
        if (holder->late[i].tid == tid)
            return true;
    return false;
}

static enum progress await_stop(struct holder *holder, struct hold *hold, bool may_spin)
{
    enum progress progress;
    uint64_t next_look = hold->start + NAP_TIME;
    while ((progress = check(hold)) == NOT_YET) {
        uint64_t now = clock_now();
        if (may_spin && now < hold->start + SPIN_TIME)
            continue;
        if (now >= next_look) {
            char state = state_of(hold);
            hold->is_zombie = state == 'Z';
            if ((state != 'R' && state != 't') || now > hold->start + PATIENCE)
                return check(hold);
            holder_release_late(holder);
            watchdog_arm(holder->watchdog);
            next_look = now + NAP_TIME;
        }
        nap(holder);
    }
    return progress;
}

static bool seize(struct holder *holder, const struct hold *hold)
{
    /* An exec in the target makes the seize wait, while the exec may wait for us to collect a late thread. */
    watchdog_set_rescue(holder->watchdog, collect_ended, holder);
    bool seized = ptrace(PTRACE_SEIZE, hold->tid, NULL, NULL) == 0;
    watchdog_set_rescue(holder->watchdog, NULL, NULL);
    return seized;
}

bool hold_begin(struct holder *holder, struct hold *hold, bool may_spin, struct stopped_thread *stopped)
{
    errno = EBUSY;
    if (holder->late_count == MAX_LATE_HOLDS || holder_is_holding(holder, hold->tid))
        return false;
    watchdog_arm(holder->watchdog);
    int error = ESRCH;
    if (seize(holder, hold)) {
        hold->start = clock_now();
        ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL);
        enum progress progress = await_stop(holder, hold, may_spin);
        if (progress == STOPPED && inspect(holder, hold, stopped))
            return true;
        if (progress == NOT_YET || (progress == STOPPED && !detach(hold)))
            holder->late[holder->late_count++] = *hold;
    } else {
        error = errno;
    }
    update_watchdog(holder);
    errno = error;
    return false;
}

void hold_end(struct holder *holder, struct hold *hold)
{
    /* Not after the detach: the thread may then take our core. */
    hold->end = clock_now();
    if (!detach(hold))
        holder->late[holder->late_count++] = *hold;
    update_watchdog(holder);
}
