/* Keeping track of a process's threads, execs and children, at a cost that follows what ran. */
#pragma once

#include "target/linux/watch.h"

/* Takes the /proc/PID folder. */
struct family *family_create(struct target *target, int32_t pid, int folder);
void family_destroy(struct target *target, struct family *family);

/* Brings the threads' figures up to date. With `everything`, looks at each. False once none is left. */
bool family_survey(struct target *target, struct family *family, bool everything);
/* Reads one thread's CPU time, and if it ran, its name and state. */
void family_look_at(struct target *target, struct thread *thread);
