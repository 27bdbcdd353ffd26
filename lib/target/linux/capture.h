/* Taking one thread's sample, in the least intrusive way that will do. */
#pragma once

#include "target/linux/watch.h"

/* Call just after a look at the thread: what counts is whether it is on a core at that moment. */
void capture_cpu_time(struct linux_target *target, struct thread *thread);
/* Samples the thread if target->ticks_due, or an earlier tick, calls for it. */
void capture_wall_time(struct linux_target *target, struct thread *thread);
/* For ticks that passed its process over: what it did not spend in running, it spent in its last wait. */
void capture_deferred_ticks(struct linux_target *target, struct thread *thread, uint64_t ticks);
/* Counts it once if it is blocked. */
void capture_if_blocked(struct linux_target *target, struct thread *thread);
/* Counts as unsampled the wall time that it is owed, and can no longer be sampled for. */
void capture_last_ticks(struct linux_target *target, struct thread *thread);
