/* What the AArch64 and the 32-bit ARM ABI share. Either kernel may be under a 32-bit process. */
#pragma once

#include "target/linux/abi/abi.h"

extern const struct abi abi_arm;

/* A stopped thread that is just past a system call instruction, with EINTR as the result. */
struct failed_call {
    pid_t pid, tid;
    struct memory *memory;
    const char *name;
    uint64_t first_argument; /* Of the last call that the kernel entered, which may have been sigreturn. */
    bool kernel_confirms;    /* That last call was this one. */
    uint64_t sp;
    const void *context; /* The general registers, as a signal frame would hold them. */
    size_t context_size;
};

/*
 * Whether our stop caused the failure, so that the call is to be made again. If so, the thread's signal mask
 * is then the one from before the call, and the caller has only to rewind the registers.
 */
bool arm_prepare_restart(const struct failed_call *call);
