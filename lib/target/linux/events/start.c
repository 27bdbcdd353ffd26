#include "target/linux/events/start.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/reader.h"
#include "target/linux/launch.h"
#include "target/linux/proc/process.h"
#include "target/linux/ptrace/wait_status.h"

enum { MAX_STOPS = 20000, MAX_LOADER_SIZE = 1 << 20 };
/* A program that makes no call for this long has started. */
#define QUIET_TIME (200 * MILLISECOND)

static void seize(int32_t pid)
{
    ptrace(PTRACE_SEIZE, pid, NULL, (void *)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD));
}

/* False where it has ended, or is not ours to trace. An end is left for whoever waits for the command. */
static bool await_stop(int32_t pid, int *status, bool *was_quiet)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (uint64_t deadline = clock_now() + QUIET_TIME;;) {
        siginfo_t change = {0};
        if (waitid(P_PID, (id_t)pid, &change, WEXITED | WNOHANG | WNOWAIT) != 0)
            return false;
        if (change.si_pid)
            return change.si_code == CLD_TRAPPED && waitpid(pid, status, 0) == pid;
        if (!*was_quiet && clock_now() > deadline) {
            *was_quiet = true;
            if (ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) != 0)
                return false;
        }
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10 * MILLISECOND});
    }
}

/* 0 for a static program. */
static uint64_t find_loader(int32_t pid)
{
    AUTO_CLOSE int folder = procfs_open_process(pid);
    AUTO_CLOSE int program = openat(folder, "exe", O_RDONLY | O_CLOEXEC);
    AUTO_TEXT bytes = {0};
    uint16_t machine;
    unsigned word_size;
    if (!read_elf_kind(program, &machine, &word_size) || !procfs_read(folder, "auxv", &bytes))
        return 0;
    for (struct reader entries = reader_over(bytes.data, bytes.length); !entries.failed;) {
        uint64_t key = reader_unsigned(&entries, word_size), value = reader_unsigned(&entries, word_size);
        if (key == AT_BASE)
            return value;
    }
    return 0;
}

static bool is_in_loader(int32_t pid, uint64_t loader)
{
    AUTO_TEXT text = {0};
    struct blocked_thread thread;
    return loader && procfs_read_thread_file(pid, pid, "syscall", &text) &&
           procfs_parse_syscall(text_string(&text), &thread) && thread.pc - loader < MAX_LOADER_SIZE;
}

static void follow_start(int32_t pid, struct start_watcher *watcher)
{
    uint64_t loader = 0;
    bool was_quiet = false, is_loading = true;
    for (int status, stops = 0; await_stop(pid, &status, &was_quiet); stops++) {
        int event = status >> 16;
        bool is_call = WSTOPSIG(status) == SYSTEM_CALL_STOP;
        long signal = event || is_call ? 0 : WSTOPSIG(status);
        if (event == PTRACE_EVENT_EXEC)
            loader = find_loader(pid);
        is_loading =
            event == PTRACE_EVENT_EXEC ? loader != 0 : is_loading && !was_quiet && is_in_loader(pid, loader);
        bool holds_on = watcher->at_stop(watcher, pid, is_loading) && !was_quiet && stops < MAX_STOPS &&
                        event != PTRACE_EVENT_STOP;
        ptrace(holds_on ? PTRACE_SYSCALL : PTRACE_DETACH, pid, NULL, (void *)signal);
        if (!holds_on)
            return;
    }
}

struct error *start_held(const struct launch *launch, struct start_watcher *watcher, int32_t *pid)
{
    struct launch held = *launch;
    held.before_exec = seize;
    TRY(launch_command(&held, pid));
    follow_start(*pid, watcher);
    return NULL;
}
