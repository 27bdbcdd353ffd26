/* Taking one thread's sample, in the least intrusive way that will do. */
#pragma once

#include "target/linux/watch.h"

/* Samples the thread if it is due. */
void capture_if_due(struct linux_target *target, struct thread *thread);
