#include "target/linux/proc/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "target/linux/inject/copy.h"
#include "target/linux/proc/files.h"
#include "target/linux/ptrace/exit_watch.h"

static ssize_t read_through(pid_t thread, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size}, remote = {(void *)(uintptr_t)address, size};
    return address == (uintptr_t)address ? process_vm_readv(thread, &local, 1, &remote, 1, 0) : 0;
}

/* After an exec, or the end of the thread that was read through. */
static bool find_live_thread(struct linux_process *process)
{
    id_vector threads = {0};
    procfs_list_ids(process->folder, "task", &threads);
    bool found = false;
    vector_for_each (thread, &threads) {
        char byte;
        found = read_through(*thread, 0, &byte, 1) >= 0 || errno != ESRCH;
        if (found) {
            process->live_thread = *thread;
            break;
        }
    }
    vector_deinit(&threads);
    return found;
}

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct linux_process *process = linux_process_of(CONTAINER_OF(memory, struct process, memory));
    while (!process->process.has_ended) {
        ssize_t done = read_through(process->live_thread, address, buffer, size);
        if (done >= 0 || errno != ESRCH)
            return done > 0 ? (size_t)done : 0;
        process->process.has_ended = !find_live_thread(process);
    }
    return 0;
}

int linux_process_open(const struct linux_process *process, const char *name, int flags)
{
    char path[96];
    snprintf(path, sizeof path, "task/%d/%s", process->live_thread, name);
    return openat(process->folder, path, flags | O_CLOEXEC);
}

static bool read_maps(struct linux_process *process, struct text *text)
{
    AUTO_CLOSE int folder = linux_process_open(process, ".", O_PATH);
    return procfs_read(folder, "maps", text) && text->length;
}

static bool list_mappings(struct process *base, mapping_vector *mappings)
{
    struct linux_process *process = linux_process_of(base);
    AUTO_TEXT text = {0};
    if (!read_maps(process, &text) && !(find_live_thread(process) && read_maps(process, &text)))
        return false;
    procfs_parse_maps(text.data, mappings);
    return true;
}

static void read_invocation(struct process *base, struct invocation *invocation)
{
    AUTO_CLOSE int folder = linux_process_open(linux_process_of(base), ".", O_PATH);
    procfs_read(folder, "cmdline", &invocation->arguments);
    procfs_read(folder, "environ", &invocation->environment);
    char path[PATH_MAX];
    ssize_t length = readlinkat(folder, "cwd", path, sizeof path);
    if (length > 0)
        text_append_bytes(&invocation->folder, path, (size_t)length);
}

static void read_command_line(struct process *process, struct text *line)
{
    procfs_read(linux_process_of(process)->folder, "cmdline", line);
    procfs_join_words(line);
}

int32_t linux_process_own_thread_id(const struct linux_process *process, int32_t id)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d", id);
    AUTO_CLOSE int folder = openat(process->folder, path, O_PATH | O_CLOEXEC);
    struct proc_status status;
    if (folder < 0 || process->process.own_pid == process->process.pid)
        return folder < 0 ? 0 : id;
    return procfs_read_status(folder, &status) ? status.own_pid : 0;
}

static int32_t find_thread(struct process *base, int32_t own_id)
{
    const struct linux_process *process = linux_process_of(base);
    if (base->own_pid == base->pid)
        return linux_process_own_thread_id(process, own_id);
    id_vector threads = {0};
    procfs_list_ids(process->folder, "task", &threads);
    int32_t found = 0;
    for (size_t i = 0; i < threads.count && !found; i++)
        found = linux_process_own_thread_id(process, threads.items[i]) == own_id ? threads.items[i] : 0;
    vector_deinit(&threads);
    return found;
}

static const struct process_ops ops = {
    .list_mappings = list_mappings,
    .open_object = files_open_object,
    .open_file = files_open,
    .remove_file = files_remove,
    .read_invocation = read_invocation,
    .make_copy = copy_make,
    .watch_exit = exit_watch_create,
    .read_command_line = read_command_line,
    .describe_file = files_describe,
    .find_thread = find_thread,
};

void linux_process_init(struct linux_process *process, int32_t pid, int folder)
{
    *process = (struct linux_process){
        .process = {.ops = &ops, .memory = {read_memory}, .pid = pid, .own_pid = pid},
        .folder = folder,
        .root = -1,
        .live_thread = pid,
    };
    struct proc_stat stat;
    if (procfs_read_stat(folder, &stat))
        process->process.start_time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
                                      stat.start_ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void linux_process_deinit(struct linux_process *process)
{
    close_indirect(&process->folder);
    close_indirect(&process->root);
}

bool read_elf_kind(int fd, uint16_t *machine, unsigned *word_size)
{
    Elf32_Ehdr header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    *machine = header.e_machine;
    *word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    return true;
}

bool linux_process_load_image(struct linux_process *process)
{
    process->abi = NULL;
    process->process.has_ended = !find_live_thread(process);
    AUTO_CLOSE int program = files_open_program(process);
    uint16_t machine;
    unsigned word_size;
    if (program < 0 || !files_refresh_identity(process))
        return false;
    if (read_elf_kind(program, &machine, &word_size))
        process->abi = abi_for_elf(machine, word_size);
    if (process->abi)
        process->process.arch = process->abi->arch;
    return true;
}
