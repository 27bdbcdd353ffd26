#include "target/darwin/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/util.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS has it in no header. */

typedef VECTOR(char *) word_vector;

/* As they were when unspool started. */
static sigset_t first_mask, first_defaults;

void target_prepare_process(void)
{
    sigprocmask(SIG_SETMASK, NULL, &first_mask);
    sigemptyset(&first_defaults);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (number != SIGKILL && number != SIGSTOP && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler == SIG_DFL)
            sigaddset(&first_defaults, number);
    }
}

static bool is_overridden(const char *variable, char *const *overrides)
{
    for (; overrides && *overrides; overrides++)
        if (strncmp(variable, *overrides, strcspn(*overrides, "=") + 1) == 0)
            return true;
    return false;
}

static void merge_environment(char *const *overrides, word_vector *merged)
{
    for (char **variable = environ; *variable; variable++)
        if (!is_overridden(*variable, overrides))
            vector_push(merged, *variable);
    for (; overrides && *overrides; overrides++)
        vector_push(merged, *overrides);
    vector_push(merged, NULL);
}

/* Gives an errno value. */
static int spawn(const struct launch *launch, char **environment, pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    int result = posix_spawnattr_init(&attributes);
    if (result)
        return result;
    result = posix_spawn_file_actions_init(&actions);
    if (!result) {
        posix_spawnattr_setsigmask(&attributes, &first_mask);
        posix_spawnattr_setsigdefault(&attributes, &first_defaults);
        result = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_START_SUSPENDED | POSIX_SPAWN_SETSIGMASK |
                                                           POSIX_SPAWN_SETSIGDEF);
        if (!result && launch->stdout_to_stderr)
            result = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
        if (!result)
            result = posix_spawnp(pid, launch->arguments[0], &actions, &attributes, launch->arguments,
                                  environment);
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return result;
}

struct error *launch_suspended(const struct launch *launch, int32_t *pid)
{
    word_vector environment = {0};
    merge_environment(launch->environment, &environment);
    int result = spawn(launch, environment.items, pid);
    vector_deinit(&environment);
    const char *command = launch->arguments[0];
    if (result == ENOENT || result == ENOTDIR)
        return error_of_kind(ERROR_COMMAND_NOT_FOUND, "%s: command not found; check its name and PATH",
                             command);
    if (result)
        return error_of_kind(ERROR_COMMAND_NOT_EXECUTABLE, "cannot run %s: %s; check that it is a program",
                             command, strerror(result));
    return NULL;
}

void launch_abandon(int32_t pid)
{
    kill(pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* XNU names a sender for a terminal's signal too, so all that can be asked is whether it could be one. */
bool target_signal_is_from_terminal(const siginfo_t *signal)
{
    (void)signal;
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}
