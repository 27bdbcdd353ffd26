/* What the x86-64 and the 32-bit x86 ABI share. A 64-bit tracer sees both through the 64-bit register set. */
#pragma once

#include "target/linux/abi/abi.h"

struct user_regs_struct;

extern const struct abi abi_x86;

/*
 * Does the part of an ABI's `inspect` that concerns the call. False where the thread is not of the expected
 * kind, as just after an exec; its call is repaired even then.
 */
bool x86_inspect_call(pid_t tid, enum call_abi expected, struct memory *memory, bool may_restart,
                      struct user_regs_struct *user, struct stopped_thread *thread);
