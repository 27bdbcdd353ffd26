/* Reads, writes and batches that a stop can cut short. */
#pragma once

#include "target/linux/proc/process.h"

enum transfer_effect {
    TRANSFER_WHOLE,
    TRANSFER_MAY_BE_CUT, /* Its result does not tell, as that of getdents does not. */
    TRANSFER_CUT,
};

/* For one thread. Start with {0}. */
struct transfer_memory {
    uint64_t next_low_water_check;
};

/* Whether a blocked call may have moved some of its data, so that a stop would make it return early. */
bool transfer_is_large(struct linux_process *process, const struct call *call);
/* Whether the call is on a socket, whose timeout a restart would begin again. */
bool transfer_is_on_socket(struct linux_process *process, const struct call *call);
/* Whether the call that a stop found returning moved less than it would have without the stop. */
enum transfer_effect transfer_effect_of_stop(struct linux_process *process,
                                             const struct stopped_thread *stopped,
                                             struct transfer_memory *memory);
/* An interrupted recvmmsg leaves an error for the socket's next call. Call while the thread is held. */
void transfer_clear_error(struct linux_process *process, const struct stopped_thread *stopped);
