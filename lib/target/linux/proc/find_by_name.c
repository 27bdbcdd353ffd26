#include <fcntl.h>
#include <string.h>

#include "base/map.h"
#include "target/linux/proc/procfs.h"
#include "target/target.h"

enum { MAX_LISTED = 10, SHOWN_LENGTH = 60, KERNEL_NAME_LENGTH = 15, MAX_TYPING_ERRORS = 2 };

struct listing {
    struct text text;
    size_t count;
};

/* By the kernel's name for it, its program, or the assembly that a runtime's launcher is running. */
static bool has_name(const struct proc_stat *stat, const struct text *command, const char *name,
                     launcher_test *is_launcher)
{
    const char *word = text_string(command);
    if (strcmp(stat->name, name) == 0 || strcmp(word, name) == 0 || strcmp(path_basename(word), name) == 0)
        return true;
    if (strlen(stat->name) == KERNEL_NAME_LENGTH && starts_with(name, stat->name) &&
        memmem(word, command->length, name, strlen(name)))
        return true;
    const char *end = word + command->length, *launcher = path_basename(word);
    if (!is_launcher(launcher))
        return false;
    do
        word += strlen(word) + 1;
    while (word < end && *word == '-');
    return word < end && strcmp(path_basename(word), name) == 0;
}

static bool is_within_edits(const char *left, const char *right, int edits)
{
    for (; *left && *left == *right; left++)
        right++;
    if (!*left || !*right)
        return strlen(left) + strlen(right) <= (size_t)edits;
    return edits &&
           (is_within_edits(left + 1, right + 1, edits - 1) || is_within_edits(left + 1, right, edits - 1) ||
            is_within_edits(left, right + 1, edits - 1));
}

static bool is_near(const struct proc_stat *stat, const char *line, const char *name)
{
    return strcasestr(line, name) || strcasestr(stat->name, name) ||
           is_within_edits(stat->name, name, MIN((int)strlen(name) / 3, MAX_TYPING_ERRORS));
}

static void list_process(struct listing *listing, int32_t pid, const char *line)
{
    if (++listing->count <= MAX_LISTED)
        text_printf(&listing->text, "%s%d (%.*s)", listing->count > 1 ? ", " : "", pid, SHOWN_LENGTH, line);
    else if (listing->count == MAX_LISTED + 1)
        text_append(&listing->text, ", ...");
}

struct search {
    launcher_test *is_launcher;
    struct listing matches, near;
    struct map parents; /* Of the matches. */
};

static void search_deinit(struct search *search)
{
    text_deinit(&search->matches.text);
    text_deinit(&search->near.text);
    map_deinit(&search->parents);
}

static void examine(struct search *search, int32_t pid, const char *name)
{
    AUTO_CLOSE int folder = procfs_open_process(pid);
    AUTO_TEXT command = {0};
    struct proc_stat stat;
    if (!procfs_read_stat(folder, &stat) || stat.state == 'Z' || !procfs_read(folder, "cmdline", &command))
        return;
    bool is_match = has_name(&stat, &command, name, search->is_launcher);
    procfs_join_words(&command);
    if (is_match) {
        *map_slot(&search->parents, (uint64_t)pid) = (uint64_t)stat.parent;
        list_process(&search->matches, pid, text_string(&command));
    } else if (pid != getppid() && !stat.is_kernel_thread && is_near(&stat, text_string(&command), name)) {
        /* The shell or the sudo that started us has the name among its arguments. */
        list_process(&search->near, pid, text_string(&command));
    }
}

struct error *target_find_by_name(const char *name, launcher_test *is_launcher, int32_t *pid)
{
    CLEANUP(search_deinit) struct search search = {.is_launcher = is_launcher};
    id_vector pids = {0};
    procfs_list_ids(AT_FDCWD, "/proc", &pids);
    vector_for_each (candidate, &pids)
        if (*candidate != getpid())
            examine(&search, *candidate, name);
    vector_deinit(&pids);

    /* A server and its workers are one tree, whose root stands for them all. */
    size_t roots = 0;
    map_for_each (entry, &search.parents) {
        if (map_find(&search.parents, entry->value))
            continue;
        *pid = (int32_t)entry->key;
        roots++;
    }
    if (roots == 1)
        return NULL;
    if (search.matches.count)
        return error_create("%zu processes are named '%s'; give one of their PIDs: %s", search.matches.count,
                            name, search.matches.text.data);
    return error_create("no such process: none is named '%s'; check the name, or give a PID%s%s", name,
                        search.near.count ? "; these come near: " : "", text_string(&search.near.text));
}
