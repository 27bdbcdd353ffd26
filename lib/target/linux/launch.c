#include "target/linux/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "target/linux/proc/refusal.h"

/* What unspool was started with, and a launched command must start with too. */
static struct {
    sigset_t blocked, ignored;
    struct rlimit open_files;
} inherited;

void target_prepare_process(void)
{
    sigemptyset(&inherited.ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
    }
    /* A traced thread's stop arrives as SIGCHLD, which is read from a descriptor. */
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &child, &inherited.blocked);

    getrlimit(RLIMIT_NOFILE, &inherited.open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inherited.open_files.rlim_max, inherited.open_files.rlim_max});
}

static _Noreturn void become_command(const struct launch *launch, int report_fd, const int gate[2])
{
    char byte;
    close(gate[1]);
    if (read(gate[0], &byte, 1) < 0)
        _exit(126);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inherited.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &inherited.open_files);
    for (char *const *variable = launch->environment; variable && *variable; variable++)
        putenv(*variable);
    if (launch->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
    execvp(launch->arguments[0], launch->arguments);
    int error = errno;
    _exit(write(report_fd, &error, sizeof error) == sizeof error ? 127 : 126);
}

/* The file that execvp will run, or NULL. */
static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return xstrdup(name);
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        int length = (int)strcspn(folders, ":");
        char *path = length ? xasprintf("%.*s/%s", length, folders, name) : xstrdup(name);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

struct error *launch_command(const struct launch *launch, int32_t *pid)
{
    const char *name = launch->arguments[0];
    AUTO_FREE char *path = find_program(name);
    TRY(refusal_of_launch(path));
    int ends[2], gate[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || pipe2(gate, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot start %s", name);
    AUTO_CLOSE int from_child = ends[0];
    AUTO_CLOSE int to_parent = ends[1];

    /* Until it has reset them, our handlers must not swallow a signal meant for the command. */
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    *pid = fork();
    if (*pid == 0)
        become_command(launch, to_parent, gate);
    int error = errno;
    if (*pid > 0 && launch->before_exec)
        launch->before_exec(*pid);
    close(gate[0]);
    close(gate[1]);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    if (*pid < 0)
        return error_from_errno(error, "cannot start %s", name);

    close_indirect(&to_parent);
    ssize_t size;
    while ((size = read(from_child, &error, sizeof error)) < 0 && errno == EINTR) {
    }
    if (size != sizeof error)
        return NULL;
    while (waitpid(*pid, NULL, 0) < 0 && errno == EINTR) {
    }
    if (error == ENOENT)
        return error_of_kind(ERROR_COMMAND_NOT_FOUND, "%s: command not found; check its name, and PATH",
                             name);
    return error_of_kind(ERROR_COMMAND_NOT_EXECUTABLE,
                         "cannot run %s: %s; check that it is an executable file", name, strerror(error));
}

bool target_signal_is_from_terminal(const siginfo_t *signal)
{
    return !signal->si_pid;
}
