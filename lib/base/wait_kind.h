/*
 * The kinds of wait that the analyses tell apart. A runtime may give any other word, such as "mutex" or
 * "monitor", and it is taken for a lock: something that threads hold, and that they wait for unwillingly.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define WAIT_KIND_JOIN "join" /* Its owner is the thread that is to end. */
#define WAIT_KIND_CONDITION "condition"
#define WAIT_KIND_SEMAPHORE "semaphore"
#define WAIT_KIND_EVENT "event"

static inline bool wait_kind_has_owner(const char *kind)
{
    return strcmp(kind, WAIT_KIND_CONDITION) != 0 && strcmp(kind, WAIT_KIND_SEMAPHORE) != 0 &&
           strcmp(kind, WAIT_KIND_EVENT) != 0;
}

static inline bool wait_kind_is_lock(const char *kind)
{
    return wait_kind_has_owner(kind) && strcmp(kind, WAIT_KIND_JOIN) != 0;
}
