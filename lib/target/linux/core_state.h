/*
 * Whether a runnable thread is on a core. /proc does not say, but it counts the times that a thread arrived
 * on one and the times that it left, and whether it left to sleep or was made to. A few arrivals go
 * uncounted, so the difference between the two is measured again now and then, while the thread is blocked.
 */
#pragma once

#include "target/linux/watch.h"

/* Also brings thread->core up to date. */
enum core_state core_state_read(struct linux_target *target, struct thread *thread);
/* Whether a thread that was just read goes on working, without a sleep, for some microseconds more. */
bool core_state_keeps_working(struct linux_target *target, struct thread *thread);
/* Whether a thread that was just on a core, and is now held, had fallen asleep before the stop reached it. */
bool core_state_has_left(struct linux_target *target, struct thread *thread);
/* Call while the thread is blocked or held. */
void core_state_calibrate(struct linux_target *target, struct thread *thread);
void core_state_note_stop(struct linux_target *target, struct thread *thread, bool was_prompt);
