#include "target/darwin/task.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/kauth.h>
#include <sys/stat.h>

#include "object/macho/macho.h"

enum { SMALLEST_PAGE = 4096 };

struct task_opener {
    struct macho_opener opener;
    struct process *process;
};

static struct task *task_of(struct process *process)
{
    return CONTAINER_OF(process, struct task, process);
}

/* Mach reads all of a range or none of it, so the readable part is found by halving. */
static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct task *task = CONTAINER_OF(memory, struct task, process.memory);
    size_t done = 0;
    for (size_t step = size; done < size;) {
        vm_size_t wanted = MIN(step, size - done), got = 0;
        kern_return_t result =
            vm_read_overwrite(task->port, address + done, wanted, (vm_address_t)buffer + done, &got);
        if (result == MACH_SEND_INVALID_DEST) {
            task->process.has_ended = true;
            break;
        }
        if (result == KERN_SUCCESS) {
            done += MIN(got, wanted);
            if (got < wanted)
                break;
            continue;
        }
        size_t rest_of_page = SMALLEST_PAGE - (size_t)((address + done) % SMALLEST_PAGE);
        if (wanted <= rest_of_page)
            break;
        step = rest_of_page + (wanted - rest_of_page) / 2 / SMALLEST_PAGE * SMALLEST_PAGE;
    }
    return done;
}

static int open_regular(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return -1;
    int fd = -1;
    /* Opening a device can have effects, so the kind is checked before as well as after. */
    if (S_ISREG(status.st_mode)) {
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
        if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
            return fd;
    }
    close_indirect(&fd);
    errno = S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
    return -1;
}

/* Root takes on the process's identity, in this thread alone, for one file operation. */
static int as_owner(const struct task *task, int (*operation)(const char *path), const char *path)
{
    if (geteuid() != 0 || task->facts.uid == 0)
        return operation(path);
        /* Deprecated, with nothing in its place. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    if (pthread_setugid_np(task->facts.uid, task->facts.gid) != 0)
        return -1;
    int result = operation(path);
    int number = errno;
    pthread_setugid_np(KAUTH_UID_NONE, KAUTH_GID_NONE);
#pragma GCC diagnostic pop
    errno = number;
    return result;
}

static int open_file(struct process *process, const char *path)
{
    return as_owner(task_of(process), open_regular, path);
}

static bool remove_file(struct process *process, const char *path)
{
    return as_owner(task_of(process), unlink, path) == 0;
}

static int open_for_task(struct macho_opener *opener, const char *path)
{
    return open_file(CONTAINER_OF(opener, struct task_opener, opener)->process, path);
}

/* From memory: the system's libraries are in no file, and any other may have been replaced. */
static struct object *open_object(struct process *process, const struct mapping *first,
                                  const struct debug_search *search)
{
    struct task_opener files = {{open_for_task}, process};
    return macho_open_loaded(&process->memory, first->start, first->path, &files.opener, search);
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    return task_list_mappings(task_of(process), mappings);
}

struct error *task_init(struct task *task, int32_t pid, bool launched)
{
    static const struct process_ops ops = {.list_mappings = list_mappings,
                                           .open_object = open_object,
                                           .open_file = open_file,
                                           .remove_file = remove_file,
                                           .read_invocation = task_read_invocation,
                                           .read_command_line = task_read_command_line};
    *task = (struct task){0};
    TRY(access_task(pid, &task->facts, &task->port));
    task->process = (struct process){.ops = &ops,
                                     .arch = &OWN_ARCH,
                                     .memory = {read_memory},
                                     .pid = pid,
                                     .own_pid = pid,
                                     .uid = task->facts.uid,
                                     .start_time = task->facts.start_time,
                                     .launched = launched};
    return NULL;
}

void task_deinit(struct task *task)
{
    mach_port_deallocate(mach_task_self(), task->port);
    task->port = MACH_PORT_NULL;
    image_list_deinit(&task->images);
}
