#include "target/linux/ptrace/exit_watch.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "target/linux/proc/procfs.h"
#include "target/linux/ptrace/wait_status.h"

#define RELEASE_LIMIT SECOND

struct watch {
    struct exit_watch public;
    pid_t tid;
    int process_folder;
    bool is_held, is_gone;
};

static bool next_stop(struct watch *watch, int *status)
{
    pid_t waited = watch->is_gone || watch->is_held ? 0 : waitpid(watch->tid, status, __WALL | WNOHANG);
    watch->is_gone |= waited < 0 || (waited && !WIFSTOPPED(*status));
    return waited > 0 && !watch->is_gone;
}

/* gdb takes the first thread first, and then tries ours for ever. */
static bool has_other_tracer(const struct watch *watch)
{
    struct proc_status status;
    return procfs_read_status(watch->process_folder, &status) && status.tracer;
}

static bool is_due(struct exit_watch *public)
{
    struct watch *watch = CONTAINER_OF(public, struct watch, public);
    for (int status; next_stop(watch, &status);) {
        if (status >> 16 == PTRACE_EVENT_EXIT)
            watch->is_held = true;
        else if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
            ptrace(PTRACE_LISTEN, watch->tid, NULL, NULL);
        else
            ptrace(PTRACE_CONT, watch->tid, NULL, (void *)held_signal(status));
    }
    return watch->is_held || has_other_tracer(watch);
}

/* A tracer can let go only of a thread that is stopped. */
static void destroy(struct exit_watch *public)
{
    struct watch *watch = CONTAINER_OF(public, struct watch, public);
    bool is_free = watch->is_held && ptrace(PTRACE_DETACH, watch->tid, NULL, NULL) == 0;
    watch->is_held = false;
    if (!is_free && !watch->is_gone)
        ptrace(PTRACE_INTERRUPT, watch->tid, NULL, NULL);
    for (uint64_t deadline = clock_now() + RELEASE_LIMIT;
         !is_free && !watch->is_gone && clock_now() < deadline;) {
        int status;
        if (next_stop(watch, &status))
            is_free = ptrace(PTRACE_DETACH, watch->tid, NULL, (void *)held_signal(status)) == 0;
        else
            sleep_for(100 * MICROSECOND);
    }
    close_indirect(&watch->process_folder);
    free(watch);
}

struct exit_watch *exit_watch_create(struct process *process, int32_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, (void *)PTRACE_O_TRACEEXIT) != 0)
        return NULL;
    struct watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct watch){{is_due, destroy}, thread, procfs_open_process(process->pid)};
    return &watch->public;
}
