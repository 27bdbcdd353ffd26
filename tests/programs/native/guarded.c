/*
 * guarded undumpable: waits, not dumpable.
 * guarded ptrace|perf_event_open COMMAND...: runs it with that system call blocked.
 * guarded as PID COMMAND...: runs it with that PID.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static int run_as(pid_t pid, char **command)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child == 0)
        execv(command[0], command);
    int status;
    CHECK(child == pid && wait(&status) == pid);
    return status != 0;
}

static int run_without(unsigned call, char **command)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(filter), filter}) == 0);
    return execv(command[0], command);
}

int main(int count, char **words)
{
    if (count == 2) {
        prctl(PR_SET_DUMPABLE, 0);
        say_ready();
        return getchar() != EOF;
    }
    if (strcmp(words[1], "as") == 0)
        return run_as((pid_t)strtol(words[2], NULL, 10), words + 3);
    return run_without(strcmp(words[1], "ptrace") == 0 ? SYS_ptrace : SYS_perf_event_open, words + 2);
}
