#include "target/linux/ptrace/descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

/* From Linux 5.6, with one number on all architectures; spelled out so that older headers will do. */
enum { PIDFD_OPEN_CALL = 434, PIDFD_GETFD_CALL = 438, PATH_SIZE = 64 };

static const char *path_of(const struct linux_process *process, const char *folder, int fd,
                           char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "/proc/%d/%s/%d", process->live_thread, folder, fd);
    return path;
}

enum descriptor_kind descriptor_kind(const struct linux_process *process, int fd)
{
    char path[PATH_SIZE], name[32] = "";
    if (readlink(path_of(process, "fd", fd, path), name, sizeof name - 1) <= 0)
        return DESCRIPTOR_OTHER;
    if (strcmp(name, "/dev/zero") == 0 || strcmp(name, "/dev/urandom") == 0 ||
        strcmp(name, "/dev/random") == 0)
        return DESCRIPTOR_ENDLESS;
    if (starts_with(name, "/dev/pts/") || starts_with(name, "/dev/tty"))
        return DESCRIPTOR_TERMINAL;
    return starts_with(name, "socket:") ? DESCRIPTOR_SOCKET : DESCRIPTOR_OTHER;
}

static uint64_t read_field(const struct linux_process *process, int fd, const char *label, int base)
{
    char path[PATH_SIZE], text[128] = "";
    AUTO_CLOSE int file = open(path_of(process, "fdinfo", fd, path), O_RDONLY | O_CLOEXEC);
    const char *field = read(file, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
    return field ? strtoull(field + strlen(label), NULL, base) : 0;
}

bool descriptor_is_blocking(const struct linux_process *process, int fd)
{
    return !(read_field(process, fd, "flags:", 8) & O_NONBLOCK);
}

uint64_t descriptor_position(const struct linux_process *process, int fd)
{
    return read_field(process, fd, "pos:", 10);
}

uint64_t descriptor_size(const struct linux_process *process, int fd)
{
    char path[PATH_SIZE];
    struct stat status;
    return stat(path_of(process, "fd", fd, path), &status) == 0 && S_ISREG(status.st_mode)
               ? (uint64_t)status.st_size
               : UINT64_MAX;
}

/* Taking a socket's descriptor moves it to the taker's net_cls and net_prio groups. */
static bool shares_network_groups(const struct linux_process *process)
{
    AUTO_TEXT ours = {0};
    AUTO_TEXT theirs = {0};
    procfs_read(AT_FDCWD, "/proc/self/cgroup", &ours);
    procfs_read_thread_file(process->process.pid, process->live_thread, "cgroup", &theirs);
    static const char *const controllers[] = {"net_cls", "net_prio"};
    for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
        const char *our = strstr(text_string(&ours), controllers[i]),
                   *their = strstr(text_string(&theirs), controllers[i]);
        if (our && (!their || strncmp(our, their, strcspn(our, "\n") + 1) != 0))
            return false;
    }
    return true;
}

static int borrow(const struct linux_process *process, int fd)
{
    AUTO_CLOSE int handle =
        shares_network_groups(process) ? (int)syscall(PIDFD_OPEN_CALL, process->process.pid, 0) : -1;
    return handle < 0 ? -1 : (int)syscall(PIDFD_GETFD_CALL, handle, fd, 0);
}

static int socket_option(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

uint64_t descriptor_low_water(const struct linux_process *process, int fd)
{
    AUTO_CLOSE int copy = borrow(process, fd);
    struct termios terminal;
    if (tcgetattr(copy, &terminal) == 0)
        return terminal.c_lflag & ICANON ? 1 : terminal.c_cc[VMIN];
    return (uint64_t)socket_option(copy, SO_RCVLOWAT);
}

void descriptor_clear_error(const struct linux_process *process, int fd)
{
    AUTO_CLOSE int copy = borrow(process, fd);
    socket_option(copy, SO_ERROR);
}
