/* From xnu's <sys/codesign.h> and <kern/cs_blobs.h>, which no SDK has. libSystem exports the call. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define CS_OPS_STATUS 0
#define CS_GET_TASK_ALLOW 0x00000004
#define CS_RESTRICT 0x00000800
#define CS_RUNTIME 0x00010000
#define CS_PLATFORM_BINARY 0x04000000

int csops(pid_t pid, unsigned int operation, void *result, size_t size);
