#include "target/linux/proc/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "object/elf/elf.h"
#include "space/module.h"
#include "target/linux/proc/file_copy.h"

/* From Linux 5.6; spelled out so that older headers will do. */
enum { OPENAT2_CALL = 437, NO_MAGIC_LINKS = 0x02, STAY_IN_ROOT = 0x10 };

#ifdef SYS_setgroups32
#define SETGROUPS_CALL SYS_setgroups32
#else
#define SETGROUPS_CALL SYS_setgroups
#endif

struct own_rights {
    bool were_changed;
    int group_count;
    gid_t groups[MAX_GROUPS];
};

/* For this thread alone, which is why setgroups is called directly: the C library's changes every thread. */
static struct own_rights take_rights_of(const struct linux_process *process)
{
    const struct proc_status *status = &process->status;
    struct own_rights own = {.were_changed = geteuid() == 0 && status->uids[3] != 0};
    if (own.were_changed) {
        own.group_count = getgroups(MAX_GROUPS, own.groups);
        syscall(SETGROUPS_CALL, status->group_count, status->groups);
        setfsgid(status->gids[3]);
        setfsuid(status->uids[3]);
    }
    return own;
}

static void restore_rights(const struct own_rights *own)
{
    int error = errno;
    if (own->were_changed) {
        setfsuid(geteuid());
        setfsgid(getegid());
        syscall(SETGROUPS_CALL, (size_t)MAX(own->group_count, 0), own->groups);
    }
    errno = error;
}

#define WITH_RIGHTS_OF(process) \
    CLEANUP(restore_rights) __attribute__((unused)) const struct own_rights own_ = take_rights_of(process)

bool files_refresh_identity(struct linux_process *process)
{
    struct proc_status status;
    int root = linux_process_open(process, "root", O_PATH | O_DIRECTORY);
    if (root < 0 || !procfs_read_status(process->folder, &status)) {
        close_indirect(&root);
        return false;
    }
    close_indirect(&process->root);
    process->root = root;
    process->status = status;
    process->process.uid = status.uids[3];
    process->process.own_pid = status.own_pid;
    return true;
}

/* An O_PATH descriptor, which opens no device and waits for no FIFO. Symlinks cannot lead out of the root. */
static int locate(int root, const char *path, int flags)
{
    uint64_t how[3] = {(uint64_t)(O_PATH | O_CLOEXEC | flags), 0, STAY_IN_ROOT | NO_MAGIC_LINKS};
    if (root == AT_FDCWD)
        return open(path, (int)how[0]);
    int fd = (int)syscall(OPENAT2_CALL, root, path, how, sizeof how);
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
        return fd;
    return openat(root, path + strspn(path, "/"), (int)how[0]);
}

/* Takes an O_PATH descriptor. */
static int open_if_regular(int located)
{
    struct stat status;
    if (located < 0)
        return -1;
    int fd = -1, error = EINVAL;
    if (fstat(located, &status) == 0 && S_ISLNK(status.st_mode)) {
        error = ELOOP;
    } else if (S_ISREG(status.st_mode)) {
        char path[48];
        snprintf(path, sizeof path, "/proc/self/fd/%d", located);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        error = errno;
    }
    close(located);
    errno = error;
    return fd;
}

static int open_as(const struct linux_process *process, int root, const char *path, int flags)
{
    WITH_RIGHTS_OF(process);
    return open_if_regular(locate(root, path, flags));
}

int files_open(struct process *base, const char *path)
{
    struct linux_process *process = linux_process_of(base);
    files_refresh_identity(process);
    return open_as(process, process->root, path, O_NOFOLLOW);
}

bool files_remove(struct process *base, const char *path)
{
    struct linux_process *process = linux_process_of(base);
    AUTO_FREE char *folder_path = xstrndup(path, (size_t)(path_basename(path) - path));
    WITH_RIGHTS_OF(process);
    AUTO_CLOSE int folder = locate(process->root, folder_path, O_DIRECTORY);
    return folder >= 0 && unlinkat(folder, path_basename(path), 0) == 0;
}

bool files_describe(struct process *process, int fd, struct text *path, uint64_t *inode)
{
    char name[64], link[PATH_MAX];
    AUTO_TEXT details = {0};
    /* Not by stat, which would wait for a file system that hangs. */
    snprintf(name, sizeof name, "/proc/%d/fd/%d", process->pid, fd);
    ssize_t length = readlink(name, link, sizeof link);
    snprintf(name, sizeof name, "/proc/%d/fdinfo/%d", process->pid, fd);
    const char *field =
        length > 0 && procfs_read(AT_FDCWD, name, &details) ? strstr(text_string(&details), "\nino:") : NULL;
    struct stat status;
    snprintf(name, sizeof name, "/proc/%d/fd/%d", process->pid, fd);
    /* Before Linux 5.14 there is no other way. */
    if (length <= 0 || (!field && stat(name, &status) != 0))
        return false;
    *inode = field ? strtoull(field + strlen("\nino:"), NULL, 10) : status.st_ino;
    text_append_bytes(path, link, (size_t)length);
    return true;
}

struct target_opener {
    struct file_opener opener;
    const struct linux_process *process;
};

static int open_debug_file(struct file_opener *opener, const char *path, bool in_target)
{
    const struct linux_process *process = CONTAINER_OF(opener, struct target_opener, opener)->process;
    return open_as(process, in_target ? process->root : AT_FDCWD, path, 0);
}

/* /proc shows a chrooted process's paths from our root, not from its own. */
static const char *path_in_root(const struct linux_process *process, const char *path)
{
    char link[48], root[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", process->root);
    ssize_t length = readlink(link, root, sizeof root);
    return length > 1 && strncmp(path, root, (size_t)length) == 0 && path[length] == '/' ? path + length
                                                                                         : path;
}

static bool build_id_is_loaded(struct process *process, const struct object *object, uint64_t address)
{
    uint8_t loaded[64];
    size_t size = MIN(strlen(object->build_id) / 2, sizeof loaded);
    if (!memory_read(&process->memory, address, loaded, size))
        return false;
    AUTO_FREE char *digits = hex_string(loaded, size);
    return strcmp(digits, object->build_id) == 0;
}

static bool header_is_loaded(struct process *process, int fd, uint64_t address)
{
    uint8_t loaded[1024], stored[sizeof loaded];
    return memory_read(&process->memory, address, loaded, sizeof loaded) &&
           pread(fd, stored, sizeof stored, 0) == sizeof stored && memcmp(loaded, stored, sizeof loaded) == 0;
}

/* Takes the descriptor. `is_same_file` counts where no build id can be compared. */
static struct object *open_if_loaded(struct process *process, uint64_t base, int fd, bool is_same_file)
{
    struct object *object = elf_object_open(fd);
    if (!object)
        return NULL;
    uint64_t offset = base ? object_build_id_offset(object) : 0;
    bool is_loaded = offset && build_id_is_loaded(process, object, base + offset);
    if (object->arch == process->arch && (is_loaded || (is_same_file && (!offset || process->has_ended))))
        return object;
    object_destroy(object);
    return NULL;
}

/* Takes the descriptor. Devices are not compared, since overlayfs and btrfs show two for one file. */
static struct object *open_if_mapped(struct process *process, const struct mapping *first, int fd)
{
    struct stat status;
    if (fd < 0)
        return NULL;
    bool is_same_inode = fstat(fd, &status) == 0 && status.st_ino == first->inode;
    int embedded = first->file_offset ? file_copy_embedded(fd, first->file_offset) : -1;
    if (embedded < 0)
        return open_if_loaded(process, first->file_offset ? 0 : first->start, fd, is_same_inode);
    close(fd);
    struct object *object = open_if_loaded(process, first->start, embedded, is_same_inode);
    if (object)
        object->offset_in_file = first->file_offset;
    return object;
}

static bool holds_elf_header(struct process *process, const struct mapping *mapping)
{
    char magic[SELFMAG];
    return memory_read(&process->memory, mapping->start, magic, SELFMAG) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A memfd or a deleted file has no path, but the process may still have it open. */
static struct object *open_through_descriptor(struct linux_process *process, const struct mapping *first)
{
    AUTO_CLOSE int folder = linux_process_open(process, "fd", O_PATH | O_DIRECTORY);
    struct object *object = NULL;
    id_vector numbers = {0};
    procfs_list_ids(folder, ".", &numbers);
    for (size_t i = 0; i < numbers.count && !object; i++) {
        char name[16], link[PATH_MAX] = "";
        snprintf(name, sizeof name, "%d", numbers.items[i]);
        if (readlinkat(folder, name, link, sizeof link - 1) > 0 && starts_with(link, first->path))
            object = open_if_mapped(&process->process, first,
                                    open_if_regular(openat(folder, name, O_PATH | O_CLOEXEC)));
    }
    vector_deinit(&numbers);
    return object;
}

static struct object *open_private_file(struct linux_process *process, const struct mapping *first,
                                        const char *inner_path)
{
    enum { MAX_COPIED_SIZE = 1 << 30 };
    int copy = file_copy_as_user(&process->status, process->root, inner_path + strspn(inner_path, "/"),
                                 MAX_COPIED_SIZE);
    return open_if_loaded(&process->process, first->start, copy,
                          header_is_loaded(&process->process, copy, first->start));
}

int files_open_program(struct linux_process *process)
{
    int program = linux_process_open(process, "exe", O_RDONLY);
    struct proc_status status;
    if (program >= 0 || errno != EACCES || !procfs_read_status(process->folder, &status))
        return program;
    program = file_copy_as_user(&status, process->folder, "exe", sizeof(Elf64_Ehdr));
    errno = EACCES;
    return program;
}

static struct object *open_mapped_file(struct linux_process *process, const struct mapping *first,
                                       const char *inner_path)
{
    struct process *base = &process->process;
    struct object *object = open_if_mapped(base, first, open_as(process, process->root, inner_path, 0));
    if (!object)
        object = open_if_mapped(base, first, open_if_regular(linux_process_open(process, "exe", O_PATH)));
    /* Only root may use this way, which also reaches deleted libraries. */
    AUTO_FREE char *link = xasprintf("map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
    if (!object)
        object =
            open_if_mapped(base, first, open_if_regular(openat(process->folder, link, O_PATH | O_CLOEXEC)));
    /* It was mapped before a chroot. */
    if (!object)
        object = open_if_mapped(base, first, open_as(process, AT_FDCWD, first->path, 0));
    if (object || !holds_elf_header(base, first))
        return object;
    return open_through_descriptor(process, first) ?: open_private_file(process, first, inner_path);
}

struct object *files_open_object(struct process *base, const struct mapping *first,
                                 const struct debug_search *search)
{
    struct linux_process *process = linux_process_of(base);
    files_refresh_identity(process);
    const char *inner_path = path_in_root(process, first->path);
    struct object *object = first->inode ? open_mapped_file(process, first, inner_path) : NULL;
    if (!object && !first->file_offset)
        object = elf_object_from_memory(&base->memory, first->start);
    if (object && object->arch != base->arch) {
        object_destroy(object);
        return NULL;
    }
    struct target_opener opener = {{open_debug_file}, process};
    if (object)
        elf_object_find_debug_files(object, inner_path, &opener.opener, search);
    return object;
}
