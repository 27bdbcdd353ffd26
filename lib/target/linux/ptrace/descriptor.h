/* What a process's descriptor is. */
#pragma once

#include "target/linux/proc/process.h"

enum descriptor_kind {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_ENDLESS, /* It fills any buffer, a page at a time, unless a signal is pending. */
};

enum descriptor_kind descriptor_kind(const struct linux_process *process, int fd);
bool descriptor_is_blocking(const struct linux_process *process, int fd);
uint64_t descriptor_position(const struct linux_process *process, int fd);
/* Of a regular file; or UINT64_MAX. */
uint64_t descriptor_size(const struct linux_process *process, int fd);
/* How many bytes a read of a socket or a terminal waits for. */
uint64_t descriptor_low_water(const struct linux_process *process, int fd);
void descriptor_clear_error(const struct linux_process *process, int fd);
