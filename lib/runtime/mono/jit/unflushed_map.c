#include "runtime/mono/jit/unflushed_map.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

enum { MAX_STREAMS = 64, MAX_BUFFER = 64 * 1024, MAX_LINE = 16 * 1024, MAX_CODE_SIZE = 1 << 28 };
/* Words into a FILE. These are part of glibc's ABI. */
enum { WRITE_BASE = 4, WRITE_POINTER = 5, WRITE_END = 6, CHAIN = 13, DESCRIPTOR = 14, STREAM_WORDS };

void unflushed_map_deinit(struct unflushed_map *map)
{
    text_deinit(&map->lines);
}

static void find_stream_list(struct unflushed_map *map)
{
    map->generation = space_generation(map->space);
    vector_for_each (mapping, space_mappings(map->space)) {
        const char *name = mapping->executable && mapping->path ? path_basename(mapping->path) : "";
        const struct region *region = starts_with(name, "libc.") || starts_with(name, "libc-")
                                          ? space_find(map->space, mapping->start)
                                          : NULL;
        struct object *object = region && region->module ? region->module->object : NULL;
        uint64_t address, size;
        if (object && object->ops->find_symbol(object, "_IO_list_all", &address, &size))
            map->stream_list = address + region->bias;
    }
}

/* Appends the start of the line that the last flush cut. Gives the file's size, or -1. */
static int64_t append_cut_line(int fd, struct text *lines)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -1;
    AUTO_FREE char *tail = xcalloc(MAX_LINE + 1, 1);
    size_t size = (size_t)MIN(status.st_size, MAX_LINE);
    if (pread(fd, tail, size, status.st_size - (off_t)size) != (ssize_t)size)
        return -1;
    const char *newline = strrchr(tail, '\n');
    text_append(lines, newline ? newline + 1 : tail);
    return status.st_size;
}

static bool read_stream(struct process *process, uint64_t stream, uint64_t words[STREAM_WORDS])
{
    uint8_t bytes[STREAM_WORDS * 8];
    size_t word = process->arch->word_size;
    if (!stream || !memory_read(&process->memory, stream, bytes, STREAM_WORDS * word))
        return false;
    for (size_t i = 0; i < STREAM_WORDS; i++) {
        words[i] = 0;
        memcpy(&words[i], bytes + i * word, word);
    }
    return true;
}

/* Any stream may be the map, so each buffer is tried as the file's continuation. A full one is being flushed.
 */
static void append_buffers(struct unflushed_map *map, const char *cut_line)
{
    struct process *process = space_process(map->space);
    uint64_t stream, words[STREAM_WORDS];
    if (!memory_read_word(&process->memory, map->stream_list, process->arch->word_size, &stream))
        return;
    for (int i = 0; i < MAX_STREAMS && read_stream(process, stream, words); i++, stream = words[CHAIN]) {
        uint64_t size = words[WRITE_POINTER] - words[WRITE_BASE];
        if ((int32_t)words[DESCRIPTOR] <= STDERR_FILENO || !size || size > MAX_BUFFER ||
            words[WRITE_POINTER] == words[WRITE_END])
            continue;
        AUTO_FREE char *buffer = xcalloc(size + 1, 1);
        char *last =
            memory_read(&process->memory, words[WRITE_BASE], buffer, size) ? strrchr(buffer, '\n') : NULL;
        if (last) {
            text_append(&map->lines, cut_line);
            text_append_bytes(&map->lines, buffer, (size_t)(last + 1 - buffer));
        }
    }
}

/* False where a flush came between. */
static bool read_lines(struct unflushed_map *map)
{
    struct process *process = space_process(map->space);
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", process->own_pid);
    AUTO_CLOSE int fd = process->ops->open_file(process, path);
    AUTO_TEXT cut_line = {0};
    struct stat status;
    text_truncate(&map->lines, 0);
    int64_t size = fd < 0 ? -1 : append_cut_line(fd, &cut_line);
    if (size < 0)
        return true;
    append_buffers(map, text_string(&cut_line));
    bool is_whole = fstat(fd, &status) == 0 && status.st_size == size && status.st_uid == process->uid;
    if (!is_whole)
        text_truncate(&map->lines, 0);
    return is_whole;
}

bool unflushed_map_find(struct unflushed_map *map, uint64_t address, struct mono_code *code)
{
    if (!map->stream_list && map->generation != space_generation(map->space))
        find_stream_list(map);
    if (!map->is_current && map->stream_list && !read_lines(map))
        read_lines(map);
    map->is_current = true;
    const char *name = NULL;
    for (const char *line = text_string(&map->lines); *line; line = strchr(line, '\n') + 1) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), size = *rest == ' ' ? strtoull(rest, &rest, 16) : 0;
        if (*rest == ' ' && address >= start && address - start < size && size < MAX_CODE_SIZE &&
            start + size > start) {
            *code = (struct mono_code){.start = start, .end = start + size};
            name = rest + 1;
        }
    }
    if (name)
        code->name = xstrndup(name, strcspn(name, "\n"));
    return name;
}
