/* What the kernel tells anyone about a process, with no task port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct process_facts {
    int32_t pid;
    uint32_t uid, gid;
    uint64_t start_time; /* With the PID it identifies the process; an exec keeps it. */
    bool has_ended, is_64_bit;
    bool is_translated;     /* By Rosetta. */
    bool has_changed_owner; /* It is set-user-ID, or has called setuid. */
    char name[64];
};

typedef VECTOR(int32_t) pid_vector;

/* False where there is no such process. */
bool process_facts_read(int32_t pid, struct process_facts *facts);
void process_list_children(int32_t parent, pid_vector *pids);
