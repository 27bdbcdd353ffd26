#include "target/linux/proc/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "target/linux/inject/copy.h"
#include "target/linux/proc/files.h"
#include "target/linux/ptrace/exit_watch.h"

static ssize_t read_through(pid_t thread, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {.iov_base = buffer, .iov_len = size},
                 remote = {.iov_base = (void *)(uintptr_t)address, .iov_len = size};
    return address == (uintptr_t)address ? process_vm_readv(thread, &local, 1, &remote, 1, 0) : 0;
}

/* After an exec, or the end of the thread that was read through. */
static bool find_live_thread(struct linux_process *process)
{
    id_vector threads = {0};
    linux_process_unpark(process);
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

/*
 * A read of an absent page would wait for userfaultfd or a file system, perhaps for the very thread that is
 * held. No frame has anything of use on a page that it never touched.
 */
static size_t read_present_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    enum { PAGES_AT_ONCE = 512, PRESENT_OR_SWAPPED_SHIFT = 62, RUBBISH = 0xa5 };
    struct linux_process *process = CONTAINER_OF(memory, struct linux_process, present_memory);
    struct memory *all = &process->process.memory;
    AUTO_CLOSE int map = linux_process_open(process, "pagemap", O_RDONLY);
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE), entries[PAGES_AT_ONCE];
    size_t done = 0;
    while (done < size) {
        uint64_t first = (address + done) / page_size, pages = (address + size - 1) / page_size - first + 1;
        ssize_t length = pread(map, entries, MIN(pages, (uint64_t)PAGES_AT_ONCE) * sizeof *entries,
                               (off_t)(first * sizeof *entries));
        if (length <= 0)
            return done ?: all->read(all, address, buffer, size);
        for (size_t count = (size_t)length / sizeof *entries, end = 0; end < count;) {
            bool is_present = entries[end] >> PRESENT_OR_SWAPPED_SHIFT;
            while (end < count && (entries[end] >> PRESENT_OR_SWAPPED_SHIFT != 0) == is_present)
                end++;
            size_t piece = (size_t)MIN((first + end) * page_size - address, (uint64_t)size) - done;
            size_t copied = is_present ? all->read(all, address + done, (char *)buffer + done, piece) : piece;
            if (!is_present)
                memset((char *)buffer + done, RUBBISH, piece);
            done += copied;
            if (copied < piece)
                return done;
        }
    }
    return done;
}

int linux_process_open_path(const struct linux_process *process, const char *path, int flags)
{
    char whole[128];
    if (process->is_parked)
        snprintf(whole, sizeof whole, "/proc/%d/%s", process->process.pid, path);
    return openat(process->folder, process->is_parked ? whole : path, flags | O_CLOEXEC);
}

bool linux_process_read_stat(const struct linux_process *process, struct proc_stat *stat)
{
    char text[1024] = "";
    AUTO_CLOSE int fd = linux_process_open_path(process, "stat", O_RDONLY);
    return read(fd, text, sizeof text - 1) > 0 && procfs_parse_stat(text, stat) &&
           stat->start_ticks == process->start_ticks;
}

static bool is_same_file(int folder, const char *path, const char *other_path)
{
    struct stat one, other;
    return fstatat(folder, path, &one, 0) == 0 && stat(other_path, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

void linux_process_park(struct linux_process *process)
{
    if (process->is_parked)
        return;
    if (faccessat(process->folder, "root", F_OK, 0) == 0)
        process->has_our_root = is_same_file(process->folder, "root", "/") &&
                                is_same_file(process->folder, "ns/mnt", "/proc/self/ns/mnt");
    linux_process_deinit(process);
    process->is_parked = true;
}

bool linux_process_unpark(struct linux_process *process)
{
    if (!process->is_parked)
        return process->folder >= 0;
    struct proc_stat stat;
    process->folder = procfs_open_process(process->process.pid);
    if (process->folder < 0 && errno != ENOENT)
        return false;
    process->is_parked = false;
    if (!linux_process_read_stat(process, &stat))
        close_indirect(&process->folder);
    if (process->has_our_root)
        process->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return process->folder >= 0;
}

static struct linux_process *unparked(struct process *base)
{
    linux_process_unpark(linux_process_of(base));
    return linux_process_of(base);
}

static struct object *open_object(struct process *base, const struct mapping *first,
                                  const struct debug_search *search)
{
    return files_open_object(&unparked(base)->process, first, search);
}

static int open_file(struct process *base, const char *path)
{
    return files_open(&unparked(base)->process, path);
}

static bool remove_file(struct process *base, const char *path)
{
    return files_remove(&unparked(base)->process, path);
}

int linux_process_open(const struct linux_process *process, const char *name, int flags)
{
    char path[96];
    snprintf(path, sizeof path, "task/%d/%s", process->live_thread, name);
    return linux_process_open_path(process, path, flags);
}

static bool read_maps(struct linux_process *process, struct text *text)
{
    AUTO_CLOSE int folder = linux_process_open(process, ".", O_PATH);
    return procfs_read(folder, "maps", text) && text->length;
}

static bool list_mappings(struct process *base, mapping_vector *mappings)
{
    struct linux_process *process = unparked(base);
    AUTO_TEXT text = {0};
    if (!read_maps(process, &text) && !(find_live_thread(process) && read_maps(process, &text)))
        return false;
    procfs_parse_maps(text.data, mappings);
    return true;
}

static void read_invocation(struct process *base, struct invocation *invocation)
{
    AUTO_CLOSE int folder = linux_process_open(unparked(base), ".", O_PATH);
    procfs_read(folder, "cmdline", &invocation->arguments);
    procfs_read(folder, "environ", &invocation->environment);
    char path[PATH_MAX];
    ssize_t length = readlinkat(folder, "cwd", path, sizeof path);
    if (length > 0)
        text_append_bytes(&invocation->folder, path, (size_t)length);
}

static void read_command_line(struct process *process, struct text *line)
{
    procfs_read(unparked(process)->folder, "cmdline", line);
    procfs_join_words(line);
}

int32_t linux_process_own_thread_id(const struct linux_process *process, int32_t id)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d", id);
    AUTO_CLOSE int folder = linux_process_open_path(process, path, O_PATH);
    struct proc_status status;
    if (folder < 0 || process->process.own_pid == process->process.pid)
        return folder < 0 ? 0 : id;
    return procfs_read_status(folder, &status) ? status.own_thread_id : 0;
}

static int32_t find_thread(struct process *base, int32_t own_id)
{
    const struct linux_process *process = linux_process_of(base);
    if (base->own_pid == base->pid)
        return linux_process_own_thread_id(process, own_id);
    id_vector threads = {0};
    procfs_list_ids(unparked(base)->folder, "task", &threads);
    int32_t found = 0;
    for (size_t i = 0; i < threads.count && !found; i++)
        found = linux_process_own_thread_id(process, threads.items[i]) == own_id ? threads.items[i] : 0;
    vector_deinit(&threads);
    return found;
}

static const struct process_ops ops = {
    .list_mappings = list_mappings,
    .open_object = open_object,
    .open_file = open_file,
    .remove_file = remove_file,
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
        .process = {.ops = &ops, .memory = {.read = read_memory}, .pid = pid, .own_pid = pid},
        .folder = folder,
        .root = -1,
        .present_memory = {.read = read_present_memory},
        .live_thread = pid,
    };
    struct proc_stat stat;
    if (!procfs_read_stat(folder, &stat))
        return;
    process->start_ticks = stat.start_ticks;
    process->process.start_time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
                                  (uint64_t)procfs_ticks_to_time(stat.start_ticks);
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
