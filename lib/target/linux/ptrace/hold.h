/*
 * Holding one thread in a ptrace stop, for one sample. A thread is traced only from hold_begin to hold_end,
 * and all of it must happen on one thread of ours.
 */
#pragma once

#include "target/linux/ptrace/transfer.h"

enum { MAX_LATE_HOLDS = 64 };

struct hold {
    struct linux_process *process; /* NULL once it is no longer watched. */
    pid_t pid, tid;
    bool is_own_child; /* Its exit status is not ours to collect here. */
    bool is_zombie;
    uint64_t start, end;
    int signal; /* That it was about to take, and must still get. */
    bool is_stopped, is_job_stop, is_call_stop;
    enum transfer_effect effect;
    struct transfer_memory transfers;
    int call_stops_left; /* Of a connect that is followed to its end. */
};

/* Threads that did not stop in time, as in state D. A tracer cannot let go of a thread until it stops. */
struct holder {
    struct hold late[MAX_LATE_HOLDS];
    size_t late_count;
    int child_signals; /* Readable when a traced thread stops or ends. */
    uint64_t restarted_calls, partial_transfers, short_batches;
    struct watchdog *watchdog;
};

bool holder_init(struct holder *holder);
/* Gives the late threads a moment more to stop. */
void holder_release_all(struct holder *holder);
/* Threads still held are let go when the calling thread ends. */
void holder_deinit(struct holder *holder);
/* Lets go of the late threads that have stopped since. Call often. */
void holder_release_late(struct holder *holder);
void holder_forget_process(struct holder *holder, const struct linux_process *process);
bool holder_is_holding(const struct holder *holder, pid_t tid);

/*
 * Stops the thread, reads its registers and repairs a call that the stop interrupted. On success call
 * hold_end at once. On failure, errno is EPERM where the thread cannot be traced.
 * Spinning makes the pause shorter, unless the thread needs our core.
 */
bool hold_begin(struct holder *holder, struct hold *hold, bool may_spin, struct stopped_thread *stopped);
void hold_end(struct holder *holder, struct hold *hold);
