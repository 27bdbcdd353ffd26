/* A Linux process: its memory, mappings and files. */
#pragma once

#include "target/linux/proc/procfs.h"

struct linux_process {
    struct process process;
    const struct abi *abi; /* NULL where it runs a program that cannot be sampled. */
    int folder;            /* /proc/PID; or -1 while it is parked. */
    int root;              /* Its root folder, kept for after its end; likewise. */
    bool is_parked, has_our_root;
    uint64_t start_ticks;         /* Tells it from a later process with its PID. */
    struct memory present_memory; /* Causes no page fault: a page that is absent reads as rubbish. */
    int32_t live_thread; /* The first thread may end before the others, and its files then go blank. */
    struct proc_status status;
};

static inline struct linux_process *linux_process_of(const struct process *process)
{
    return CONTAINER_OF(process, struct linux_process, process);
}

/* Takes the folder. */
void linux_process_init(struct linux_process *process, int32_t pid, int folder);
void linux_process_deinit(struct linux_process *process);
/* Closes its descriptors, of which a thousand processes would need too many. Its ops open them again. */
void linux_process_park(struct linux_process *process);
/* False where it is gone. */
bool linux_process_unpark(struct linux_process *process);
/* These two work on a parked process too. The path is within /proc/PID. */
int linux_process_open_path(const struct linux_process *process, const char *path, int flags);
bool linux_process_read_stat(const struct linux_process *process, struct proc_stat *stat);
/* Reads what an exec can change. False, with errno, where its program cannot be seen. */
bool linux_process_load_image(struct linux_process *process);
/* A thread's id in the process's own PID namespace; 0 where it is gone. */
int32_t linux_process_own_thread_id(const struct linux_process *process, int32_t id);
/* Opens a file of the live thread's folder, such as "maps". */
int linux_process_open(const struct linux_process *process, const char *name, int flags);
/* Whether the file starts like an ELF file, and for what. */
bool read_elf_kind(int fd, uint16_t *machine, unsigned *word_size);
