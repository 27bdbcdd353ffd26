/* Taking one thread's sample, in the least intrusive way that will do. */
#pragma once

#include "target/linux/watch.h"

/* Samples the thread if it is due. */
void capture_if_due(struct target *target, struct thread *thread);
/* Stops a running thread to sample it, unless that might cut a transfer short. */
void capture_by_stopping(struct target *target, struct thread *thread);
