#include "target/linux/inject/borrowed_thread.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/reader.h"
#include "base/util.h"
#include "target/linux/proc/procfs.h"
#include "target/linux/ptrace/wait_status.h"

enum { TIMEOUT_ARGUMENT = 3 };
#define RETRY_INTERVAL (200 * MICROSECOND)

static pid_t find_thread(pid_t pid, const char *name)
{
    AUTO_CLOSE int folder = procfs_open_process(pid);
    AUTO_FREE char *line = xasprintf("%s\n", name);
    AUTO_TEXT text = {0};
    id_vector ids = {0};
    pid_t found = 0;
    procfs_list_ids(folder, "task", &ids);
    vector_for_each (id, &ids)
        if (!found && procfs_read_thread_file(pid, *id, "comm", &text) &&
            strcmp(text_string(&text), line) == 0)
            found = *id;
    vector_deinit(&ids);
    return found;
}

/* Such a wait starts again after a stop with nothing lost. */
static bool waits_without_limit(const struct process *process, pid_t tid)
{
    struct call call;
    return procfs_read_call(process->pid, tid, &call) &&
           injection_is_futex(injection_abi_for(process->arch), (uint64_t)call.number) &&
           !call.arguments[TIMEOUT_ARGUMENT];
}

/* False where the thread has ended. */
static bool wait_for_stop(pid_t tid, int *status)
{
    pid_t waited;
    while ((waited = waitpid(tid, status, __WALL)) < 0 && errno == EINTR)
        continue;
    return waited == tid && WIFSTOPPED(*status);
}

static bool run_to_end_of_call(const struct injection_abi *abi, pid_t tid, struct borrowed_call *call)
{
    long signal = 0;
    for (int stops = 0; stops < 2;) {
        int status;
        unsigned long child;
        if (ptrace(PTRACE_SYSCALL, tid, NULL, (void *)signal) != 0 || !wait_for_stop(tid, &status))
            return false;
        signal = held_signal(status);
        stops += WSTOPSIG(status) == SYSTEM_CALL_STOP;
        if (stops == 1 && WSTOPSIG(status) == SYSTEM_CALL_STOP)
            injection_confirm_call(abi, tid, call->number);
        if (status >> 16 == PTRACE_EVENT_CLONE && ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child) == 0)
            call->child = (pid_t)child;
    }
    return true;
}

/* Only from a stop on the way to signal delivery does the kernel start an interrupted call again. */
static bool return_to_first_stop(pid_t tid)
{
    int status = 0;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    while (status >> 16 != PTRACE_EVENT_STOP)
        if (ptrace(PTRACE_CONT, tid, NULL, (void *)(status ? held_signal(status) : 0)) != 0 ||
            !wait_for_stop(tid, &status))
            return false;
    return true;
}

/* False, with the thread untouched, where it turns out not to be in its wait. */
static bool run_call(struct process *process, pid_t tid, struct borrowed_call *call)
{
    struct injected_registers saved, changed;
    uint64_t mask, all = UINT64_MAX;
    if (!injected_registers_load(process->arch, tid, &saved) ||
        !injection_is_futex(saved.abi, injected_register(&saved, saved.abi->seen_call_number)))
        return false;
    changed = saved;
    if (!injection_set_system_call(&changed, &process->memory, call->number, call->arguments) ||
        ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof mask, &mask) != 0)
        return false;

    call->time = clock_now();
    bool ran = ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof all, &all) == 0 &&
               injected_registers_store(tid, &changed) && run_to_end_of_call(saved.abi, tid, call) &&
               injected_registers_load(process->arch, tid, &changed);
    injected_registers_store(tid, &saved);
    /* ARM's kernels change a register at a system call stop, so they are stored once more. */
    if (ran && return_to_first_stop(tid))
        injected_registers_store(tid, &saved);
    ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof mask, &mask);
    call->result = sign_extend(injected_register(&changed, changed.abi->result), changed.word * 8);
    return ran;
}

static bool try_call(struct process *process, pid_t tid, struct borrowed_call *call)
{
    int status;
    if (ptrace(PTRACE_SEIZE, tid, NULL, (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE)) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    if (!wait_for_stop(tid, &status))
        return false;
    /* Any other stop is for a signal, or of a process that was told to stop. */
    bool ran = status >> 8 == (PTRACE_EVENT_STOP << 8 | SIGTRAP) && run_call(process, tid, call);
    /* A thread that was killed meanwhile waits for its tracer, and would keep the process from ending. */
    if (ptrace(PTRACE_DETACH, tid, NULL, (void *)held_signal(status)) != 0)
        wait_for_stop(tid, &status);
    return ran;
}

struct error *borrow_thread(struct process *process, const char *name, uint64_t deadline,
                            struct borrowed_call *call)
{
    pid_t tid = process->has_ended ? 0 : find_thread(process->pid, name);
    if (!tid || tid == process->pid)
        return error_create("it has no thread named %s", name);
    while (!waits_without_limit(process, tid) || !try_call(process, tid, call)) {
        if (clock_now() > deadline || call->child || kill(tid, 0) != 0)
            return error_create("its %s thread is never idle, or cannot be traced", name);
        sleep_for(RETRY_INTERVAL);
    }
    return NULL;
}
