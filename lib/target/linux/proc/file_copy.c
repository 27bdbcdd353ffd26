#include "target/linux/proc/file_copy.h"

#include <elf.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#define MAX_EMBEDDED_SIZE (UINT64_C(1) << 30)
/* Whoever serves the mount may never answer. */
#define COPY_TIME_LIMIT (10 * SECOND)

/* Section headers come last. */
static uint64_t elf_size(int fd, uint64_t offset)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (pread(fd, &header, sizeof header, (off_t)offset) != sizeof header ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
        return header.wide.e_shoff + (uint64_t)header.wide.e_shnum * header.wide.e_shentsize;
    return header.narrow.e_shoff + (uint64_t)header.narrow.e_shnum * header.narrow.e_shentsize;
}

int file_copy_embedded(int fd, uint64_t offset)
{
    uint64_t size = elf_size(fd, offset);
    int copy = size && size <= MAX_EMBEDDED_SIZE ? memfd_create("embedded", MFD_CLOEXEC) : -1;
    if (copy >= 0 && sendfile(copy, fd, &(off_t){(off_t)offset}, (size_t)size) != (ssize_t)size)
        close_indirect(&copy);
    return copy;
}

static _Noreturn void copy_in_child(const struct proc_status *user, int folder, const char *path,
                                    size_t limit, int copy)
{
    if (setgroups(user->group_count, user->groups) != 0 || setgid(user->gids[3]) != 0 ||
        setuid(user->uids[3]) != 0)
        _exit(1);
    int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    _exit(sendfile(copy, fd, NULL, limit) <= 0);
}

int file_copy_as_user(const struct proc_status *user, int folder, const char *path, size_t limit)
{
    int copy = geteuid() == 0 && user->uids[3] ? memfd_create("copy", MFD_CLOEXEC) : -1, status = 1;
    pid_t child = copy >= 0 ? fork() : -1;
    if (child == 0)
        copy_in_child(user, folder, path, limit, copy);
    for (uint64_t deadline = clock_now() + COPY_TIME_LIMIT; child > 0 && !waitpid(child, &status, WNOHANG);) {
        if (clock_now() > deadline) {
            kill(child, SIGKILL);
            break;
        }
        sleep_for(200 * MICROSECOND);
    }
    if (status)
        close_indirect(&copy);
    return copy;
}
