/* The stack of a thread that is blocked, read through /proc while it sleeps on. */
#pragma once

#include "target/linux/watch.h"

/* Makes it the thread's last stack. False where the thread ran meanwhile, so that the copy may be torn. */
bool blocked_walk(struct linux_target *target, struct thread *thread, const struct blocked_thread *blocked);
/* The same for a kernel that does not show a blocked thread's registers. It may leave no stack. */
bool blocked_walk_blindly(struct linux_target *target, struct thread *thread);
