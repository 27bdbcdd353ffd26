#include "runtime/perf_map/file.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { READ_SIZE = 65536 };

void perf_map_file_init(struct perf_map_file *file, struct process *process, struct warnings *warnings)
{
    *file = (struct perf_map_file){.process = process,
                                   .warnings = warnings,
                                   .path = xasprintf("/tmp/perf-%d.map", (int)process->own_pid),
                                   .fd = -1};
}

void perf_map_file_deinit(struct perf_map_file *file)
{
    close_indirect(&file->fd);
    free(file->path);
    free(file->other_path);
    perf_map_parser_deinit(&file->parser);
}

static const char *explain_open_failure(int number)
{
    if (number == ELOOP)
        return "it is a symbolic link";
    if (number == EINVAL)
        return "it is not a regular file";
    return number == EACCES ? "the process itself may not read it" : NULL;
}

/* /tmp is everyone's, and process ids come round again. */
static const char *find_fault(const struct process *process, const struct stat *status)
{
    bool is_trusted_owner = status->st_uid == 0 || status->st_uid == geteuid();
    if (status->st_uid != process->uid && !is_trusted_owner)
        return "it belongs to another user";
    if (status->st_uid != process->uid && status->st_nlink > 1)
        return "it is a hard link to another user's file";
    /* The start is known to 10 ms, and file times come from a clock that lags by as much. */
    if (status->st_mtime <
        (time_t)((process->start_time - MIN(process->start_time, 50 * MILLISECOND)) / SECOND))
        return "it is left from an earlier process with this id";
    return NULL;
}

static void start_over(struct perf_map_file *file)
{
    file->offset = file->tail_size = 0;
    text_truncate(&file->parser.line, 0);
}

bool perf_map_file_look(struct perf_map_file *file)
{
    if (file->fd >= 0 && file->status.st_nlink)
        return false;
    struct stat status;
    int fd = file->process->ops->open_file(file->process, file->path);
    if (fd < 0 && errno == ENOENT && file->other_path) {
        char *missing = file->path;
        file->path = file->other_path;
        file->other_path = missing;
        fd = file->process->ops->open_file(file->process, file->path);
    }
    bool is_open = fd >= 0 && fstat(fd, &status) == 0;
    const char *refusal = is_open ? find_fault(file->process, &status) : explain_open_failure(errno);
    if (refusal && !file->was_refused)
        warnings_add(file->warnings, "ignoring %s of process %d: %s; remove it", file->path,
                     (int)file->process->pid, refusal);
    file->was_refused |= refusal != NULL;
    if (refusal || !is_open) {
        close_indirect(&fd);
        return false;
    }
    close_indirect(&file->fd);
    file->fd = fd;
    file->status = (struct stat){.st_nlink = 1};
    start_over(file);
    return true;
}

static bool has_same_tail(const struct perf_map_file *file)
{
    char tail[sizeof file->tail];
    return pread(file->fd, tail, file->tail_size, (off_t)(file->offset - file->tail_size)) ==
               (ssize_t)file->tail_size &&
           memcmp(tail, file->tail, file->tail_size) == 0;
}

/* A map that was truncated under its writer begins with a hole, of any size. */
static void skip_hole(struct perf_map_file *file, uint64_t end)
{
    off_t data = lseek(file->fd, (off_t)file->offset, SEEK_DATA);
    uint64_t next = data >= 0 ? (uint64_t)data : errno == ENXIO ? end : file->offset;
    if (next > file->offset) {
        start_over(file);
        file->offset = next;
    }
}

/* Stops at `end`, so that a fast writer cannot keep us here. */
static void read_up_to(struct perf_map_file *file, uint64_t end)
{
    AUTO_FREE char *buffer = xreallocarray(NULL, READ_SIZE, 1);
    while (file->offset < end && !file->is_full) {
        skip_hole(file, end);
        ssize_t size = pread(file->fd, buffer, READ_SIZE, (off_t)file->offset);
        if (size <= 0)
            return;
        file->offset += (uint64_t)size;
        file->total += (uint64_t)size;
        file->tail_size = MIN((size_t)size, sizeof file->tail);
        memcpy(file->tail, buffer + size - file->tail_size, file->tail_size);
        file->is_full =
            !perf_map_parse(&file->parser, buffer, (size_t)size) || file->total >= PERF_MAP_MAX_BYTES;
    }
    if (file->is_full)
        warnings_add(
            file->warnings,
            "%s is over 1 GiB or %d entries; code that is listed after that has no name or an old one",
            file->path, PERF_MAP_MAX_ENTRIES);
}

void perf_map_file_read(struct perf_map_file *file)
{
    struct stat before = file->status;
    if (file->fd < 0 || file->is_full || fstat(file->fd, &file->status) != 0)
        return;
    if (file->status.st_size == before.st_size && file->status.st_mtime == before.st_mtime)
        return;
    if (!has_same_tail(file))
        start_over(file);
    read_up_to(file, (uint64_t)file->status.st_size);
}
