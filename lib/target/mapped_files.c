#include "target/mapped_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "object/elf/debug_files.h"
#include "space/module.h"

enum { HEADER_SIZE = 4096, MAX_BUILD_ID_SIZE = 64 };

/* From worst to best. */
enum verdict { MISSING, UNCHECKED, NEWER, DIFFERENT, SAME };

struct mapped_file {
    int fd;
    enum verdict verdict;
    struct object *object; /* NULL where it is no ELF file. */
    bool was_reported;
};

void mapped_files_deinit(struct mapped_files *files)
{
    map_for_each (entry, &files->by_inode) {
        struct mapped_file *file = map_pointer(entry);
        close_indirect(&file->fd);
        object_destroy(file->object);
        free(file);
    }
    map_deinit(&files->by_inode);
}

/* Under each of the user's folders, as in a root and then by its name alone; last, where it was. */
static char *candidate_path(const struct mapped_files *files, const char *path, size_t index, bool *is_users)
{
    size_t folders = 0;
    while (files->search->folders && files->search->folders[folders])
        folders++;
    *is_users = index < 2 * folders;
    if (*path != '/' || strstr(path, "/../") || index > 2 * folders)
        return NULL;
    if (!*is_users)
        return xstrdup(path);
    const char *folder = files->search->folders[index / 2];
    return index % 2 ? xasprintf("%s/%s", folder, path_basename(path)) : xasprintf("%s%s", folder, path);
}

static bool has_changed_since(const struct mapped_files *files, int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || status.st_ctime > files->saving_time;
}

static enum verdict compare_build_id(struct mapped_files *files, const struct object *object, uint64_t base)
{
    uint8_t saved[MAX_BUILD_ID_SIZE];
    size_t size = MIN(strlen(object->build_id) / 2, sizeof saved);
    if (!memory_read(files->saved, base + object_build_id_offset(object), saved, size))
        return UNCHECKED;
    AUTO_FREE char *digits = hex_string(saved, size);
    return strcmp(digits, object->build_id) == 0 ? SAME : DIFFERENT;
}

static enum verdict judge(struct mapped_files *files, const struct mapped_file *file,
                          const struct mapping *first, bool is_users)
{
    if (file->object && object_build_id_offset(file->object) && !first->file_offset)
        return compare_build_id(files, file->object, first->start);
    uint8_t saved[HEADER_SIZE], found[HEADER_SIZE] = {0};
    size_t size = first->writable ? 0 : files->saved->read(files->saved, first->start, saved, sizeof saved);
    if (pread(file->fd, found, size, (off_t)first->file_offset) < 0 || memcmp(saved, found, size) != 0)
        return DIFFERENT;
    if (file->object && !size)
        return UNCHECKED;
    /* Nothing is saved of a data file, such as an assembly, so only its age can speak against it. */
    return is_users || !has_changed_since(files, file->fd) ? SAME : NEWER;
}

static const struct mapping *first_of(const struct mapped_files *files, const struct mapping *mapping)
{
    vector_for_each (other, files->mappings)
        if (other->inode == mapping->inode && !other->file_offset)
            return other;
    return mapping;
}

static struct mapped_file *find_file(struct mapped_files *files, const struct mapping *mapping)
{
    struct mapped_file *file = map_get_pointer(&files->by_inode, mapping->inode);
    if (file)
        return file;
    file = xcalloc(1, sizeof *file);
    file->fd = -1;
    map_put_pointer(&files->by_inode, mapping->inode, file);
    bool is_users;
    char *path;
    for (size_t i = 0; file->verdict != SAME && (path = candidate_path(files, mapping->path, i, &is_users));
         i++) {
        file->fd = open_regular_file(path);
        free(path);
        if (file->fd < 0)
            continue;
        file->object = elf_object_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
        enum verdict verdict = judge(files, file, first_of(files, mapping), is_users);
        file->verdict = MAX(file->verdict, verdict);
        if (verdict != SAME) {
            close_indirect(&file->fd);
            object_destroy(file->object);
            file->object = NULL;
        }
    }
    return file;
}

static void report(struct mapped_files *files, struct mapped_file *file, const char *path)
{
    static const char *const faults[] = {
        [MISSING] = "is not here",
        [UNCHECKED] = "cannot be checked, since its header was not saved",
        [NEWER] = "has changed since the process ran",
        [DIFFERENT] = "is another build than the one that ran",
    };
    /* Shared memory was never a file that could be given. */
    bool is_shared_memory =
        starts_with(path, "/memfd:") || (starts_with(path, "/dev/") && file->verdict == MISSING);
    if (file->verdict != SAME && !file->was_reported && !is_shared_memory)
        warnings_add(files->warnings,
                     "%s %s, so its frames are left nameless; give --symbols a folder with the original",
                     path, faults[file->verdict]);
    file->was_reported = true;
}

static size_t read_from_file(struct mapped_files *files, uint64_t address, void *buffer, size_t size)
{
    size_t rank = vector_rank(files->mappings, address);
    const struct mapping *mapping = rank ? &files->mappings->items[rank - 1] : NULL;
    /* What the process could write to may differ from the file. */
    if (!mapping || address >= mapping->end || !mapping->inode || !mapping->path || mapping->writable)
        return 0;
    struct mapped_file *file = find_file(files, mapping);
    report(files, file, mapping->path);
    ssize_t done = pread(file->fd, buffer, (size_t)MIN(size, mapping->end - address),
                         (off_t)(mapping->file_offset + (address - mapping->start)));
    return done > 0 ? (size_t)done : 0;
}

size_t mapped_files_read(struct mapped_files *files, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t piece = 1; piece && done < size; done += piece) {
        char *room = (char *)buffer + done;
        piece = files->saved->read(files->saved, address + done, room, size - done);
        if (!piece)
            piece = read_from_file(files, address + done, room, size - done);
    }
    return done;
}

struct object *mapped_files_open_object(struct mapped_files *files, const struct mapping *first)
{
    struct mapped_file *file = first->inode ? find_file(files, first) : NULL;
    struct object *object = file && file->object ? file->object->ops->clone(file->object) : NULL;
    if (!object && !first->file_offset)
        object = elf_object_from_memory(files->saved, first->start);
    if (object)
        elf_object_find_debug_files(object, first->path, NULL, files->search);
    else if (file)
        report(files, file, first->path);
    return object;
}

bool mapped_files_may_hold_code(struct mapped_files *files, const struct mapping *mapping)
{
    const struct object *object = find_file(files, mapping)->object;
    if (!object || !object->segments.count)
        return !object;
    /* Two segments can share a page of the file, but not of memory. */
    const struct object_segment *lowest = object->segments.items;
    uint64_t bias = first_of(files, mapping)->start - (lowest->address - lowest->file_offset);
    vector_for_each (segment, &object->segments)
        if (segment->executable && segment->address + bias < mapping->end &&
            mapping->start < segment->address + bias + segment->file_size)
            return true;
    return false;
}

int mapped_files_open(const struct mapped_files *files, const char *path)
{
    /* Nothing tells whether a perf map is this process's, or that of another with the same number. */
    bool is_users, is_perf_map = starts_with(path_basename(path), "perf-") && ends_with(path, ".map");
    char *candidate;
    for (size_t i = 0; (candidate = candidate_path(files, path, i, &is_users)); i++) {
        int fd = open_regular_file(candidate);
        free(candidate);
        if (fd >= 0 && (is_users || (!is_perf_map && !has_changed_since(files, fd))))
            return fd;
        close_indirect(&fd);
    }
    errno = ENOENT;
    return -1;
}
