/* Keeping track of a process's threads and execs, at a cost that follows what ran. */
#pragma once

#include "target/linux/watch.h"

/* Takes the /proc/PID folder. */
struct traced_process *traced_process_create(struct linux_target *target, int32_t pid, int folder,
                                             bool launched);
/* The caller takes it out of target->processes. */
void traced_process_destroy(struct linux_target *target, struct traced_process *traced);
/* Closes its descriptors, unless it is one of the few that may keep them. */
void traced_process_rest(struct linux_target *target, struct traced_process *traced);

/* Of many processes, those that have not run of late get a survey only every few ticks. */
bool traced_process_can_wait(const struct linux_target *target, const struct traced_process *traced);

typedef void thread_visitor(struct linux_target *target, struct thread *thread);
/*
 * Brings the threads' figures up to date; with `everything`, those of each. `visit`, which may be NULL, gets
 * each thread as soon as it has been looked at. False once none is left.
 */
bool traced_process_survey(struct linux_target *target, struct traced_process *traced, bool everything,
                           thread_visitor *visit);
/* Reads one thread's CPU time, and if it ran, its name and state. */
void traced_process_look_at(struct linux_target *target, struct thread *thread);
