/* What a process's descriptor is. Each answer is the cautious one where it cannot be had. */
#pragma once

#include "target/linux/proc/process.h"

/* Whether what it names, such as "socket:[7]" or "/dev/zero", starts so. */
bool descriptor_is(const struct linux_process *process, int fd, const char *prefix);
bool descriptor_is_blocking(const struct linux_process *process, int fd);
uint64_t descriptor_position(const struct linux_process *process, int fd);
/* Of a regular file; or UINT64_MAX. */
uint64_t descriptor_size(const struct linux_process *process, int fd);
/* How many bytes a read of a socket or a terminal waits for. */
uint64_t descriptor_low_water(const struct linux_process *process, int fd);
void descriptor_clear_error(const struct linux_process *process, int fd);
