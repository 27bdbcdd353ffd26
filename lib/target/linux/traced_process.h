/* Keeping track of a process's threads, execs and children, at a cost that follows what ran. */
#pragma once

#include "target/linux/watch.h"

/* Takes the /proc/PID folder. */
struct traced_process *traced_process_create(struct linux_target *target, int32_t pid, int folder);
void traced_process_destroy(struct linux_target *target, struct traced_process *traced);

/* Brings the threads' figures up to date. With `everything`, looks at each. False once none is left. */
bool traced_process_survey(struct linux_target *target, struct traced_process *traced, bool everything);
/* Reads one thread's CPU time, and if it ran, its name and state. */
void traced_process_look_at(struct linux_target *target, struct thread *thread);
