/* How the kernel shows the threads of one kind of process: register sets and system calls. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "base/system_calls.h"

enum { NO_CALL = -1, CALL_ARGUMENTS = 6 };

struct call {
    int64_t number; /* Or NO_CALL. */
    uint64_t arguments[CALL_ARGUMENTS];
};

/* /proc/PID/task/TID/syscall. */
struct blocked_thread {
    struct call call;
    struct call packed; /* As the registers have it, which differs for a multiplexed call. */
    uint64_t sp, pc;
};

struct stopped_thread {
    struct registers registers;
    struct call call; /* The one that it was leaving. */
    int64_t result;
    bool was_restarted;
    bool is_in_fault; /* It was coming back from one. Only where the ABI `tells_faults`. */
};

struct abi {
    const struct arch *arch;
    enum call_abi calls;
    bool tells_faults;
    /*
     * Reads a thread in a ptrace stop. Where `may_restart`, and a call that has CALL_FAILS_ON_STOP failed
     * with EINTR, makes it run again unless a signal handler runs first.
     */
    bool (*inspect)(pid_t pid, pid_t tid, struct memory *memory, bool may_restart,
                    struct stopped_thread *thread);
    void (*registers_of_blocked)(const struct blocked_thread *thread, struct memory *memory,
                                 struct registers *registers);
    /* For perf_event_attr.sample_regs_user. The values come in the order of the mask's bits. */
    uint64_t perf_register_mask;
    void (*registers_of_perf_sample)(const uint64_t *values, struct registers *registers);
    /* Whether a sample taken in the kernel may have a pc past an instruction that has not run. May be NULL.
     */
    bool (*may_be_ahead)(struct memory *memory, uint64_t pc);
};

/* NULL where this build cannot trace such a process. */
const struct abi *abi_for_elf(uint16_t machine, unsigned word_size);
