/*
 * Which account pays for a thread's samples in cpu mode, and what goes into each.
 *
 * A thread that has used some periods of CPU time has an account of its own. Those that have not, which is
 * all of a large pool and every short-lived one, share their process's: it gets all that the process's clock
 * shows beyond the others, so the few that a tick meets stand for those that none did. In the same way, brief
 * processes share an account of their nearest lasting ancestor, which also gets what the kernel adds up of
 * children that came and went unseen. Whatever no sample can stand for is counted as unsampled.
 */
#pragma once

#include "target/linux/watch.h"

struct cpu_account *account_of(struct linux_target *target, struct thread *thread);
/* Call after each look, with the CPU time that it has used since the last. */
void account_for_thread(struct linux_target *target, struct thread *thread, uint64_t used);
/* Call once its clock is read, and its threads have been looked at. */
void account_for_process(struct linux_target *target, struct traced_process *traced);
/* Counts the thread's last walked stack as a sighting. */
void account_pay(struct linux_target *target, struct thread *thread, enum cpu_place place, uint64_t time);
/* For a sighting whose stack was not copied. Its weight waits for the next one that is paid with it. */
void account_set_aside(struct linux_target *target, struct thread *thread, enum cpu_place place);
void account_pay_with_set_aside(struct linux_target *target, struct thread *thread, enum cpu_place place,
                                uint64_t time);
/* Counts it with a weight that is known. */
void account_charge(struct linux_target *target, struct thread *thread, enum cpu_place place, uint64_t time,
                    uint64_t weight);
void account_close_thread(struct linux_target *target, struct thread *thread);
/* Call while it still has a thread. */
void account_close_process(struct linux_target *target, struct traced_process *traced);
