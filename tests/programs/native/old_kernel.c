/*
 * Preloaded into unspool, gives it the answers of an old or reduced kernel. KERNEL_LACKS lists what is
 * missing: files of /proc by their names, "waitid" for its __WALL, or "addresses" for those in stat.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int lacks(const char *name)
{
    char word[64];
    const char *list = getenv("KERNEL_LACKS");
    snprintf(word, sizeof word, " %s ", name);
    return list && strstr(list, word);
}

int waitid(idtype_t kind, id_t id, siginfo_t *report, int flags) /* NOLINT(readability-inconsistent-*) */
{
    errno = EINVAL;
    return lacks("waitid") && (flags & __WALL) ? -1 : (int)syscall(SYS_waitid, kind, id, report, flags, NULL);
}

static int stat_without_addresses(void)
{
    int fd = memfd_create("stat", MFD_CLOEXEC);
    dprintf(fd, "%d (unspool) R", getpid());
    for (int field = 4; field <= 52; field++)
        dprintf(fd, " 0");
    lseek(fd, 0, SEEK_SET);
    return fd;
}

int openat64(int folder, const char *path, int flags, ...) /* NOLINT(readability-inconsistent-*) */
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (lacks("addresses") && strcmp(path, "/proc/self/stat") == 0)
        return stat_without_addresses();
    errno = ENOENT;
    return lacks(strrchr(path, '/') ? strrchr(path, '/') + 1 : path)
               ? -1
               : (int)syscall(SYS_openat, folder, path, flags, mode);
}
