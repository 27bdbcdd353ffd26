#include <fcntl.h>
#include <string.h>

#include "target/linux/proc/procfs.h"
#include "target/target.h"

enum { MAX_LISTED = 10, SHOWN_LENGTH = 60, KERNEL_NAME_LENGTH = 15 };

/* By the kernel's name for it, its program, or the assembly that Mono or .NET is running. */
static bool has_name(const struct proc_stat *stat, const struct text *command, const char *name)
{
    const char *word = text_string(command);
    if (strcmp(stat->name, name) == 0 || strcmp(word, name) == 0 || strcmp(path_basename(word), name) == 0)
        return true;
    if (strlen(stat->name) == KERNEL_NAME_LENGTH && starts_with(name, stat->name) &&
        memmem(word, command->length, name, strlen(name)))
        return true;
    const char *end = word + command->length, *runtime = path_basename(word);
    if (!starts_with(runtime, "mono") && strcmp(runtime, "cli") != 0 && strcmp(runtime, "dotnet") != 0)
        return false;
    do
        word += strlen(word) + 1;
    while (word < end && *word == '-');
    return word < end && strcmp(path_basename(word), name) == 0;
}

static void list_candidate(struct text *list, int32_t pid, struct text *command)
{
    procfs_join_words(command);
    text_printf(list, "%s%d (%.*s)", list->length ? ", " : "", pid, SHOWN_LENGTH, text_string(command));
}

struct error *target_find_by_name(const char *name, int32_t *pid)
{
    id_vector pids = {0};
    AUTO_TEXT list = {0};
    AUTO_TEXT command = {0};
    size_t matches = 0;
    procfs_list_ids(AT_FDCWD, "/proc", &pids);
    vector_for_each (candidate, &pids) {
        AUTO_CLOSE int folder = procfs_open_process(*candidate);
        struct proc_stat stat;
        if (*candidate == getpid() || !procfs_read_stat(folder, &stat) || stat.state == 'Z' ||
            !procfs_read(folder, "cmdline", &command) || !has_name(&stat, &command, name))
            continue;
        *pid = *candidate;
        if (++matches <= MAX_LISTED)
            list_candidate(&list, *pid, &command);
    }
    vector_deinit(&pids);
    if (!matches)
        return error_create("no such process: none is named '%s'; check the name, or give a PID", name);
    if (matches > 1)
        return error_create("%zu processes are named '%s'; give one of their PIDs: %s%s", matches, name,
                            list.data, matches > MAX_LISTED ? ", ..." : "");
    return NULL;
}
