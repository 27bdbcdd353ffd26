/* Reads and writes that a stop can cut short. */
#pragma once

#include "target/linux/proc/process.h"

/* Whether a blocked call may have moved some of its data, so that a stop would make it return early. */
bool transfer_is_large(struct linux_process *process, const struct call *call);
/* Whether a call that a stop found returning moved less than it would have without the stop. */
bool transfer_was_cut(struct linux_process *process, const struct call *call, int64_t result);
