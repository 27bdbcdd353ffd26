/* The double's calls on the BSD side: the process table, identities and launching. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../programs/loader.h"
#include "base/clock.h"
#include "base/util.h"
#include "base/vector.h"
#include "kernel.h"
#include "target/darwin/code_signing.h"

enum { MAX_PROCESSES = 1 << 14, CLOCK_TICK = 10000000, LINUX_EXITING = 4 };

static uint64_t boot_time(void)
{
    static uint64_t time;
    if (!time)
        time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return time;
}

static int read_arguments(int pid, char *answer, size_t *size)
{
    static const char padded_path[16] = "/a/program";
    char *strings = answer + sizeof(int) + sizeof padded_path;
    size_t room = *size - (size_t)(strings - answer),
           length = read_proc(strings, room, "/proc/%d/cmdline", pid);
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += !strings[i];
    length += read_proc(strings + length, room - length, "/proc/%d/environ", pid);
    memcpy(answer, &count, sizeof count);
    memcpy(answer + sizeof count, padded_path, sizeof padded_path);
    *size = (size_t)(strings + length - answer);
    return count ? 0 : -1;
}

int sysctl(int *question, u_int length, void *answer, size_t *size, void *change, size_t change_size)
{
    if (length == 3 && question[0] == CTL_KERN && question[1] == KERN_PROCARGS2)
        return read_arguments(question[2], answer, size);
    if (length != 4 || question[0] != CTL_KERN || question[1] != KERN_PROC || question[2] != KERN_PROC_PID ||
        *size != sizeof(struct kinfo_proc) || change || change_size)
        return misuse("an unknown sysctl");
    int pid = question[3];
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    struct linux_status status;
    struct stat owner;
    if (!read_linux_status(pid, pid, &status) || stat(folder, &owner) != 0) {
        *size = 0;
        return 0;
    }
    uint64_t start = boot_time() + status.start_ticks * CLOCK_TICK;
    struct kinfo_proc *process = answer;
    *process = (struct kinfo_proc){
        .kp_proc = {.p_starttime = {start / SECOND, start % SECOND / MICROSECOND},
                    .p_flag = P_LP64 ^ (pid == getpid() ? 0 : (int)setting("DOUBLE_FLAGS")),
                    .p_stat = status.state == 'Z' ? SZOMB : SRUN},
        .kp_eproc = {{owner.st_gid}, {owner.st_uid}}};
    if (status.flags & LINUX_EXITING)
        process->kp_proc.p_flag |= P_WEXIT;
    memcpy(process->kp_proc.p_comm, status.name, sizeof status.name);
    return 0;
}

int csops(pid_t pid, unsigned int operation, void *result, size_t size)
{
    if (pid <= 0 || operation != CS_OPS_STATUS || size != sizeof(uint32_t))
        return misuse("an unknown csops");
    *(uint32_t *)result = (uint32_t)setting("DOUBLE_SIGNING");
    return 0;
}

static int read_link(int pid, const char *name, void *buffer, size_t size)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/%s", pid, name);
    memset(buffer, 0, size);
    ssize_t length = readlink(link, buffer, size - 1);
    return length < 0 ? 0 : (int)length;
}

int proc_pidpath(int pid, void *buffer, uint32_t size)
{
    return read_link(pid, "exe", buffer, size);
}

int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size)
{
    if (flavor != PROC_PIDVNODEPATHINFO || argument || size != sizeof(struct proc_vnodepathinfo))
        return misuse("an unknown proc_pidinfo");
    return read_link(pid, "cwd", buffer, (size_t)size) ? size : 0;
}

int proc_listpids(uint32_t kind, uint32_t of, void *buffer, int size)
{
    static int all[MAX_PROCESSES];
    size_t count = list_numbers("/proc", all, ARRAY_SIZE(all));
    int *pids = buffer, used = 0;
    for (size_t i = 0; i < count && used < size / (int)sizeof *pids; i++) {
        struct linux_status status;
        if (kind == PROC_ALL_PIDS || (kind == PROC_PPID_ONLY && read_linux_status(all[i], all[i], &status) &&
                                      status.parent == (int)of))
            pids[used++] = all[i];
    }
    return used * (int)sizeof *pids;
}

int pthread_setugid_np(uid_t uid, gid_t gid)
{
    static _Thread_local bool is_assumed;
    if (geteuid() != 0 || is_assumed != (uid == KAUTH_UID_NONE))
        return misuse("an identity was assumed twice, or not by root");
    is_assumed = !is_assumed;
    setfsgid(is_assumed ? gid : getegid());
    setfsuid(is_assumed ? uid : 0);
    return 0;
}

typedef int spawn_function(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *environment);
spawn_function __real_posix_spawnp, __wrap_posix_spawnp;

/* Linux cannot start a process suspended, so the loader is asked to stop itself first of all. */
int __wrap_posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment)
{
    posix_spawnattr_t plain = *attributes;
    short flags;
    posix_spawnattr_getflags(attributes, &flags);
    posix_spawnattr_setflags(&plain, (short)(flags & ~POSIX_SPAWN_START_SUSPENDED));
    VECTOR(char *) variables = {0};
    for (; *environment; environment++)
        vector_push(&variables, *environment);
    if (flags & POSIX_SPAWN_START_SUSPENDED)
        vector_push(&variables, LOADER_SUSPEND_VARIABLE "=1");
    vector_push(&variables, NULL);
    int result = __real_posix_spawnp(pid, file, actions, &plain, arguments, variables.items);
    vector_deinit(&variables);
    siginfo_t event;
    if (!result && (flags & POSIX_SPAWN_START_SUSPENDED))
        waitid(P_PID, *pid, &event, WSTOPPED | WEXITED | WNOWAIT);
    return result;
}
