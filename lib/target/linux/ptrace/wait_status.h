/* What waitpid says of a traced thread's stop. */
#pragma once

#include <signal.h>
#include <sys/wait.h>

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

/* The signal that a stop holds back, or 0. */
static inline long held_signal(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
}
