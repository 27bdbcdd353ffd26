/*
 * Both ARM kernels decide on restarts before a ptrace stop, so a call that the stop failed has to be rewound
 * by hand. That is safe only if the EINTR is ours. It is the program's own where a handler is about to run,
 * or has just returned; and the arm64 kernel, by the time of the stop, has forgotten which call it is
 * leaving.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/util.h"
#include "target/linux/abi/arm.h"
#include "target/linux/proc/procfs.h"

enum { SIGNAL_FRAME_REACH = 80 * 1024 /* With the largest SVE and SME state. */, PIECE_SIZE = 4096 };

static uint64_t signal_set(const struct text *status, const char *label)
{
    const char *line = strstr(text_string(status), label);
    return line ? strtoull(line + strlen(label), NULL, 16) : UINT64_MAX;
}

/* The thread may have stopped for a signal before our request reached it. */
static uint64_t signal_in_delivery(pid_t tid)
{
    siginfo_t information;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &information) != 0 ||
        information.si_code >> 8 == PTRACE_EVENT_STOP)
        return 0;
    return UINT64_C(1) << (information.si_signo - 1) % 64;
}

/* sigreturn leaves its frame behind, just below sp. */
static bool has_signal_frame(const struct failed_call *call)
{
    uint8_t bytes[PIECE_SIZE + 512];
    uint64_t page = call->sp - call->sp % PIECE_SIZE;
    for (unsigned back = 0; back <= SIGNAL_FRAME_REACH; back += PIECE_SIZE) {
        size_t size = call->memory->read(call->memory, page - back, bytes, sizeof bytes);
        if (memmem(bytes, size, call->context, call->context_size))
            return true;
        if (!size)
            break;
    }
    return false;
}

static bool descriptor_is(const struct failed_call *call, const char *kind)
{
    char path[64], target[32] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", call->pid, call->tid, (int)call->first_argument);
    return readlink(path, target, sizeof target - 1) > 0 && starts_with(target, kind);
}

/* A frame on an alternate stack cannot be found, but what a handler leaves in a register seldom fits the
 * call. */
static bool first_argument_fits(const struct failed_call *call)
{
    uint8_t byte;
    if (starts_with(call->name, "sem") || starts_with(call->name, "msg"))
        return call->first_argument <= INT32_MAX;
    if (ends_with(call->name, "getevents") || strcmp(call->name, "rt_sigtimedwait") == 0 ||
        strcmp(call->name, "getrandom") == 0)
        return memory_read(call->memory, call->first_argument, &byte, 1);
    if (starts_with(call->name, "epoll_"))
        return descriptor_is(call, "anon_inode:[eventpoll]");
    if (strcmp(call->name, "splice") == 0 && descriptor_is(call, "pipe:"))
        return true;
    return descriptor_is(call, starts_with(call->name, "io_uring") ? "anon_inode:[io_uring]" : "socket:");
}

bool arm_prepare_restart(const struct failed_call *call)
{
    AUTO_TEXT status = {0};
    uint64_t lasting_mask;
    if (!(system_call_traits(call->name) & CALL_FAILS_ON_STOP) ||
        !procfs_read_thread_file(call->pid, call->tid, "status", &status) ||
        ptrace(PTRACE_GETSIGMASK, call->tid, sizeof lasting_mask, &lasting_mask) != 0)
        return false;
    uint64_t mask = signal_set(&status, "\nSigBlk:"), caught = signal_set(&status, "\nSigCgt:");
    uint64_t pending = signal_set(&status, "\nSigPnd:") | signal_set(&status, "\nShdPnd:");
    if ((pending | signal_in_delivery(call->tid)) & caught & ~mask)
        return false;
    /*
     * epoll_pwait's own mask is still in force, which proves that no handler has run. It must go now: a
     * signal that it lets in would otherwise be handled before the new call, and not end it.
     */
    if (mask != lasting_mask)
        return ptrace(PTRACE_SETSIGMASK, call->tid, sizeof lasting_mask, &lasting_mask) == 0;
    return call->kernel_confirms || !caught || (!has_signal_frame(call) && first_argument_fits(call));
}
