/* A process's files, reached through its own root and with its own rights. See struct process_ops. */
#pragma once

#include "target/linux/proc/process.h"

/* Reads its root and user again, which it may change at any time. False where it is gone. */
bool files_refresh_identity(struct linux_process *process);

struct object *files_open_object(struct process *base, const struct mapping *first,
                                 const struct debug_search *search);
int files_open(struct process *base, const char *path);
bool files_remove(struct process *base, const char *path);
bool files_describe(struct process *process, int fd, struct text *path, uint64_t *inode);
/* At least the ELF header of the program that it runs. */
int files_open_program(struct linux_process *process);
