#include "target/linux/proc/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/alloc.h"

#define CONTAINER_REMEDY "start the container with --cap-add SYS_PTRACE"

struct error *refusal_of_missing_process(int32_t pid)
{
    return error_create("no such process: %d; check the PID, which differs inside a container", pid);
}

static int yama_scope(void)
{
    AUTO_TEXT text = {0};
    return procfs_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &text)
               ? (int)strtol(text_string(&text), NULL, 10)
               : 0;
}

static bool may_trace_anything(void)
{
    struct proc_status own;
    AUTO_CLOSE int folder = open("/proc/self", O_PATH | O_CLOEXEC);
    return procfs_read_status(folder, &own) && (own.capabilities >> CAP_SYS_PTRACE & 1);
}

static struct error *refusal_by_yama(int scope)
{
    if (scope >= 3)
        return error_create("Yama's ptrace_scope is 3, which forbids all tracing until the next boot; "
                            "set kernel.yama.ptrace_scope lower and reboot");
    return error_create("Yama's ptrace_scope is %d, which forbids this; run unspool with sudo, %sor set "
                        "kernel.yama.ptrace_scope to 0",
                        scope, scope == 1 ? "let it launch the program, " : "");
}

/* Both calls are harmless: the kernel itself would answer ESRCH and EFAULT. */
static struct error *refusal_by_seccomp(void)
{
    char byte;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) < 0 && errno == ENOSYS)
        return error_create("this kernel lacks process_vm_readv; it needs CONFIG_CROSS_MEMORY_ATTACH");
    if ((ptrace(PTRACE_INTERRUPT, getpid(), NULL, NULL) != 0 && errno != ESRCH) ||
        (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) < 0 && errno != EFAULT))
        return error_create("ptrace or process_vm_readv is blocked here, as by a container's seccomp "
                            "filter; " CONTAINER_REMEDY);
    return NULL;
}

/* NULL unless the file is an ELF program that this build cannot trace. */
static struct error *refusal_of_architecture(int program, const char *subject)
{
    uint16_t machine;
    unsigned word_size;
    if (!read_elf_kind(program, &machine, &word_size) || abi_for_elf(machine, word_size))
        return NULL;
    return error_create("%s has an unsupported architecture, %s; %s", subject,
                        arch_describe_elf(machine, word_size),
                        arch_for_elf(machine, word_size) ? "use a build of unspool that was made for it"
                                                         : "no build of unspool can sample it");
}

static struct error *explain_denial(const struct linux_process *process, const struct proc_status *status)
{
    int pid = process->process.pid, scope = yama_scope();
    bool is_privileged = may_trace_anything(), is_ours = true;
    for (size_t i = 0; i < 3; i++)
        is_ours &= status->uids[i] == getuid() && status->gids[i] == getgid();
    struct stat entry;
    if (scope >= 3)
        return refusal_by_yama(scope);
    if (!is_privileged && geteuid() == 0)
        return error_create(
            "process %d cannot be traced without the SYS_PTRACE capability; " CONTAINER_REMEDY, pid);
    if (!is_privileged && !is_ours)
        return error_create(
            "process %d belongs to another user (uid %u, gid %u); run unspool as that user, or "
            "with sudo",
            pid, status->uids[1], status->gids[1]);
    /* The kernel hands the files of such a process to root. */
    if (!is_privileged && fstatat(process->folder, "syscall", &entry, 0) == 0 && entry.st_uid != geteuid())
        return error_create("process %d is not dumpable, as after a change of user or by its own choice; run "
                            "unspool with sudo",
                            pid);
    if (!is_privileged && scope)
        return refusal_by_yama(scope);
    return error_create(
        "process %d may not be traced: it has more capabilities or another user namespace, or a "
        "security module forbids it; run unspool with sudo on the host",
        pid);
}

struct error *refusal_of_process(struct linux_process *process)
{
    int pid = process->process.pid;
    struct proc_stat stat;
    struct proc_status status;
    if (!procfs_read_stat(process->folder, &stat) || !procfs_read_status(process->folder, &status))
        return refusal_of_missing_process(pid);
    if (pid == getpid())
        return error_create("process %d is this unspool; start a second one to sample it", pid);
    if (stat.is_kernel_thread)
        return error_create("process %d is a kernel thread, which has no user stack; use perf for the kernel",
                            pid);
    if (status.tracer)
        return error_create("process %d is already traced by PID %d; detach that debugger or tracer first",
                            pid, status.tracer);
    TRY(refusal_by_seccomp());

    bool is_visible = linux_process_load_image(process);
    if (process->process.has_ended)
        return error_create("process %d has ended, and is a zombie; give the PID of a running process", pid);
    char byte;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    if (!is_visible ||
        (process_vm_readv(process->live_thread, &local, 1, &remote, 1, 0) < 0 && errno == EPERM))
        return explain_denial(process, &status);
    if (process->abi)
        return NULL;
    AUTO_CLOSE int program = linux_process_open(process, "exe", O_RDONLY);
    AUTO_FREE char *subject = xasprintf("process %d", pid);
    TRY(refusal_of_architecture(program, subject));
    return error_create("process %d runs no ELF program, so its architecture is unsupported", pid);
}

struct error *refusal_of_launch(const char *path)
{
    int scope = yama_scope();
    if (scope >= 3 || (scope == 2 && !may_trace_anything()))
        return refusal_by_yama(scope);
    TRY(refusal_by_seccomp());
    if (!path)
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    TRY(refusal_of_architecture(fd, path));
    struct stat file;
    if (fd >= 0 && fstat(fd, &file) == 0 && (file.st_mode & S_ISUID) && file.st_uid != getuid() &&
        !may_trace_anything())
        return error_create("%s is set-user-ID, so it would run as another user; run unspool with sudo",
                            path);
    return NULL;
}
