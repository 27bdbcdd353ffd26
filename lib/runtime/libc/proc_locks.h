/* Linux's list of file locks. Each lock has a line, and those who wait for it follow, marked with "->". */
#pragma once

#include <stdint.h>

/*
 * The process that holds the lock for which `pid` waits on that file. 0 where the list does not say, as for
 * a lock of an open file description, or where the process's threads wait for several holders.
 */
int32_t proc_locks_find_holder(const char *text, int32_t pid, uint64_t inode);
