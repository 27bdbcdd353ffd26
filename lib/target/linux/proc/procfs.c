#include "target/linux/proc/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

enum { EXITING_FLAG = 4, KERNEL_THREAD_FLAG = 0x200000, MAX_FILE_SIZE = 256 << 20 };

/* Takes the next number on this line, and one separator after it. */
static bool take_number(const char **text, int base, uint64_t *value)
{
    char *end;
    *text += strspn(*text, " \t");
    if (**text == '\n')
        return false;
    *value = strtoull(*text, &end, base);
    bool found = end != *text;
    *text = end + (found && (*end == '-' || *end == ':'));
    return found;
}

bool procfs_parse_stat(const char *text, struct proc_stat *stat)
{
    /* As proc(5) numbers them. */
    enum {
        PARENT = 4,
        FLAGS = 9,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER = 14,
        SYSTEM = 15,
        CHILD_USER = 16,
        CHILD_SYSTEM = 17,
        START = 22,
        CODE = 26,
        CODE_END = 27,
        STACK = 28,
        PROCESSOR = 39
    };
    /* The name may hold anything, parentheses too. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t fields[PROCESSOR + 1];
    const char *rest = close + 3;
    static const uint8_t wanted[] = {PARENT,   FLAGS,      MINOR_FAULTS, MAJOR_FAULTS, USER,
                                     SYSTEM,   CHILD_USER, CHILD_SYSTEM, START,        CODE,
                                     CODE_END, STACK,      PROCESSOR};
    for (size_t i = 0, field = 4; i < ARRAY_SIZE(wanted); i++, field++) {
        for (; field < wanted[i] && rest; field++)
            rest = *rest ? strchr(rest + 1, ' ') : NULL;
        if (!rest || !take_number(&rest, 10, &fields[field]))
            return false;
    }
    *stat = (struct proc_stat){
        .state = close[2],
        .parent = (int32_t)fields[PARENT],
        .is_kernel_thread = fields[FLAGS] & KERNEL_THREAD_FLAG,
        .is_exiting = fields[FLAGS] & EXITING_FLAG,
        .user_ticks = fields[USER],
        .system_ticks = fields[SYSTEM],
        .child_user_ticks = fields[CHILD_USER],
        .child_system_ticks = fields[CHILD_SYSTEM],
        .faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
        .start_ticks = fields[START],
        .processor = (int)fields[PROCESSOR],
    };
    if (fields[STACK] && fields[CODE_END] > 1)
        stat->image = (mix_bits(mix_bits(fields[STACK]) ^ fields[CODE]) ^ fields[CODE_END]) | 1;
    memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
    return true;
}

bool procfs_parse_schedstat(const char *text, struct proc_schedstat *schedstat)
{
    return take_number(&text, 10, &schedstat->runtime) && take_number(&text, 10, &schedstat->waited) &&
           take_number(&text, 10, &schedstat->switches);
}

/* Reads up to `count` numbers from the line that starts with the key. The Name line escapes its newlines. */
static size_t status_numbers(const char *text, const char *key, int base, uint64_t *values, size_t count)
{
    const char *line = strstr(text, key);
    size_t found = 0;
    for (line = line ? line + strlen(key) : ""; found < count && take_number(&line, base, &values[found]);)
        found++;
    return found;
}

bool procfs_parse_switches(const char *status, struct switch_counts *counts)
{
    counts->is_runnable = strstr(status, "\nState:\tR");
    return status_numbers(status, "\nvoluntary_ctxt_switches:", 10, &counts->sleeps, 1) &&
           status_numbers(status, "\nnonvoluntary_ctxt_switches:", 10, &counts->preemptions, 1);
}

int64_t procfs_ticks_to_time(uint64_t ticks)
{
    return (int64_t)(ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK)));
}

bool procfs_parse_status(const char *text, struct proc_status *status)
{
    uint64_t values[MAX_GROUPS], gids[4];
    *status = (struct proc_status){0};
    if (!status_numbers(text, "\nTgid:", 10, values, 1))
        return false;
    status->tgid = status->own_pid = (int32_t)values[0];
    size_t depth = status_numbers(text, "\nNStgid:", 10, values, MAX_GROUPS);
    if (depth)
        status->own_pid = (int32_t)values[depth - 1];
    depth = status_numbers(text, "\nNSpid:", 10, values, MAX_GROUPS)
                ?: status_numbers(text, "\nPid:", 10, values, 1);
    if (depth)
        status->own_thread_id = (int32_t)values[depth - 1];
    if (status_numbers(text, "\nTracerPid:", 10, values, 1))
        status->tracer = (int32_t)values[0];
    if (status_numbers(text, "\nUid:", 10, values, 4) != 4 ||
        status_numbers(text, "\nGid:", 10, gids, 4) != 4)
        return false;
    for (size_t i = 0; i < 4; i++) {
        status->uids[i] = (uint32_t)values[i];
        status->gids[i] = (uint32_t)gids[i];
    }
    status->group_count = status_numbers(text, "\nGroups:", 10, values, MAX_GROUPS);
    for (size_t i = 0; i < status->group_count; i++)
        status->groups[i] = (gid_t)values[i];
    status_numbers(text, "\nCapEff:", 16, &status->capabilities, 1);
    return true;
}

bool procfs_parse_syscall(const char *text, struct blocked_thread *thread)
{
    uint64_t number;
    if (!take_number(&text, 10, &number))
        return false;
    *thread = (struct blocked_thread){.call.number = (int64_t)number < 0 ? NO_CALL : (int64_t)number};
    for (size_t i = 0; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        if (!take_number(&text, 16, &thread->call.arguments[i]))
            return false;
    return take_number(&text, 16, &thread->sp) && take_number(&text, 16, &thread->pc) && thread->pc;
}

static bool parse_mapping(const char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    uint64_t major, minor;
    if (!take_number(&line, 16, &mapping->start) || !take_number(&line, 16, &mapping->end) ||
        strnlen(line, 5) < 5 || mapping->start >= mapping->end)
        return false;
    mapping->readable = line[1] == 'r';
    mapping->writable = line[2] == 'w';
    mapping->executable = line[3] == 'x';
    line += 5;
    if (!take_number(&line, 16, &mapping->file_offset) || !take_number(&line, 16, &major) ||
        !take_number(&line, 16, &minor) || !take_number(&line, 10, &mapping->inode))
        return false;
    mapping->device = major << 32 | minor;
    line += strspn(line, " ");
    size_t length = strcspn(line, "\n"), mark = sizeof deleted - 1;
    if (length > mark && memcmp(line + length - mark, deleted, mark) == 0)
        length -= mark;
    mapping->path = length ? xstrndup(line, length) : NULL;
    return true;
}

void procfs_parse_maps(const char *text, mapping_vector *mappings)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        struct mapping mapping = {0};
        if (!parse_mapping(line, &mapping))
            continue;
        /* The file is read in pieces while it changes, so a later line may overlap earlier ones. */
        while (mappings->count && vector_last(mappings).end > mapping.start)
            free(mappings->items[--mappings->count].path);
        vector_push(mappings, mapping);
    }
}

void procfs_join_words(struct text *text)
{
    for (size_t i = 0; i < text->length; i++)
        if (!text->data[i])
            text->data[i] = ' ';
    /* A program that sets its title pads it. */
    while (text->length && text->data[text->length - 1] == ' ')
        text_truncate(text, text->length - 1);
}

bool procfs_read(int folder, const char *name, struct text *text)
{
    text_truncate(text, 0);
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char piece[16 * 1024];
    ssize_t size = 0;
    while (text->length < MAX_FILE_SIZE && (size = read(fd, piece, sizeof piece)) > 0)
        text_append_bytes(text, piece, (size_t)size);
    int error = errno;
    close(fd);
    errno = error;
    return size >= 0;
}

bool procfs_read_stat(int folder, struct proc_stat *stat)
{
    AUTO_TEXT text = {0};
    return procfs_read(folder, "stat", &text) && procfs_parse_stat(text_string(&text), stat);
}

bool procfs_read_status(int folder, struct proc_status *status)
{
    AUTO_TEXT text = {0};
    return procfs_read(folder, "status", &text) && procfs_parse_status(text_string(&text), status);
}

bool procfs_read_thread_file(int32_t pid, int32_t tid, const char *name, struct text *text)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return procfs_read(AT_FDCWD, path, text);
}

bool procfs_read_call(int32_t pid, int32_t tid, struct call *call)
{
    AUTO_TEXT text = {0};
    struct blocked_thread thread;
    if (!procfs_read_thread_file(pid, tid, "syscall", &text) ||
        !procfs_parse_syscall(text_string(&text), &thread))
        return false;
    *call = thread.call;
    return true;
}

int procfs_open_process(int32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void procfs_list_ids(int folder, const char *name, id_vector *ids)
{
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        close_indirect(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int32_t id = (int32_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vector_push(ids, id);
    }
    closedir(listing);
}
