/*
 * Decides whether a running thread may be stopped. A stop that meets a thread inside a call can cut a
 * transfer short, or make a socket's timeout begin again, and a thread that the kernel wakes within such a
 * call looks as runnable as any other. So the guard remembers what each thread was seen to wait in.
 */
#pragma once

#include "target/linux/watch.h"

enum stop_verdict {
    STOP_IS_SAFE,
    STOP_IS_DOUBTFUL,     /* At this moment. */
    STOP_WOULD_MEET_CALL, /* It is probably still in the one that it was last seen in. */
    STOP_DID_HARM,        /* Not long ago. */
};

/* Returns whether it has run no code of its own since it was last seen in such a call. */
bool guard_note_wait(struct thread *thread, const struct blocked_thread *blocked);
void guard_note_own_code(struct thread *thread);
/* Call just after core_state_read, and just before the stop. */
enum stop_verdict guard_check(struct linux_target *target, struct thread *thread);
/* Spares the thread for a while if the stop changed a call. */
void guard_note_stop(struct linux_target *target, struct thread *thread, const struct stopped_thread *stopped,
                     const struct hold *hold);
