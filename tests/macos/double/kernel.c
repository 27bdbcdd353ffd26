#include "kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PORTS = 1024, FIRST_NAME = 0x1000 };

static struct ledger unshared;
struct ledger *ledger = &unshared;
static struct port ports[MAX_PORTS];

__attribute__((constructor)) static void open_ledger(void)
{
    const char *path = getenv("DOUBLE_LEDGER");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || ftruncate(fd, sizeof *ledger) != 0)
        abort();
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

bool should_fail(const char *call)
{
    static long calls;
    const char *plan = getenv("DOUBLE_FAIL");
    size_t length = strlen(call);
    if (!plan || strncmp(plan, call, length) != 0 || plan[length] != ' ' ||
        ++calls % strtol(plan + length, NULL, 0))
        return false;
    ledger->failures++;
    return true;
}

long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 0) : 0;
}

kern_return_t misuse(const char *what)
{
    fprintf(stderr, "misuse of Mach: %s\n", what);
    ledger->misuses++;
    return KERN_INVALID_ARGUMENT;
}

static bool is_alive(const struct port *port)
{
    char byte;
    struct linux_status status;
    return pread(port->memory, &byte, 1, 0) < 0 &&
           (!port->tid || (read_linux_status(port->pid, port->tid, &status) && status.state != 'Z'));
}

mach_port_name_t port_give(int pid, int tid)
{
    struct port *port = NULL, *unused = NULL;
    for (struct port *each = ports; each < ports + MAX_PORTS && !port; each++) {
        if (!each->rights && !unused)
            unused = each;
        if (each->rights && each->pid == pid && each->tid == tid && is_alive(each))
            port = each;
    }
    if (!port) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/mem", pid);
        int memory = unused ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (memory < 0)
            return MACH_PORT_NULL;
        port = unused;
        *port = (struct port){.pid = pid, .tid = tid, .memory = memory};
    }
    port->rights++;
    ledger->rights++;
    return FIRST_NAME + (mach_port_name_t)(port - ports);
}

static struct port *named(mach_port_name_t name)
{
    return name - FIRST_NAME < MAX_PORTS && ports[name - FIRST_NAME].rights ? &ports[name - FIRST_NAME]
                                                                            : NULL;
}

kern_return_t port_find(mach_port_name_t name, bool is_thread, struct port **port)
{
    *port = named(name);
    if (name == MACH_PORT_NULL)
        return MACH_SEND_INVALID_DEST;
    if (!*port || !(*port)->tid == is_thread)
        return misuse("a call on a port that is not held, or of the wrong kind");
    return is_alive(*port) ? KERN_SUCCESS : MACH_SEND_INVALID_DEST;
}

kern_return_t mach_port_deallocate(task_t self, mach_port_name_t name)
{
    struct port *port = named(name);
    if (self != mach_task_self() || !port)
        return misuse("a right was released that is not held");
    ledger->rights--;
    if (!--port->rights)
        close(port->memory);
    return KERN_SUCCESS;
}

size_t read_proc(char *text, size_t size, const char *format, ...)
{
    char path[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    size_t length = 0;
    for (ssize_t got; (got = read(fd, text + length, size - 1 - length)) > 0;)
        length += (size_t)got;
    close(fd);
    text[length] = '\0';
    return length;
}

bool read_linux_status(int pid, int tid, struct linux_status *status)
{
    char text[1024];
    if (!read_proc(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid))
        return false;
    const char *name = strchr(text, '(') + 1, *rest = strrchr(text, ')');
    snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name), name);
    return sscanf(rest, ") %c %d %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64,
                  &status->state, &status->parent, &status->flags, &status->start_ticks) == 4;
}

size_t list_numbers(const char *folder, int *numbers, size_t room)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return 0;
    size_t count = 0;
    for (struct dirent *entry; count < room && (entry = readdir(entries));)
        if ((numbers[count] = (int)strtol(entry->d_name, NULL, 10)))
            count++;
    closedir(entries);
    return count;
}
