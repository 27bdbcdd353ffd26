/* Registers as the Darwin kernel lays them out, for a debugger and in a signal's context. */
#pragma once

#include "arch/arch.h"

enum {
    /* In 64-bit words: x86_thread_state64_t and arm_thread_state64_t. */
    X86_64_STATE_WORDS = 21,
    X86_64_STATE_PC = 16,
    ARM64_STATE_WORDS = 34,
    ARM64_STATE_FP = 29,
    ARM64_STATE_LR = 30,
    ARM64_STATE_SP = 31,
    ARM64_STATE_PC = 32,
    MAX_STATE_WORDS = ARM64_STATE_WORDS,

    /* In bytes, on both architectures. */
    SIGNAL_INFO_SIZE = 104,
    UCONTEXT_MCONTEXT_OFFSET = 48,
    MCONTEXT_STATE_OFFSET = 16,
};

size_t thread_state_words(const struct arch *arch);
/* Removes pointer authentication's signatures, and notes the bits that hold them. */
void thread_state_load(const struct arch *arch, const uint64_t *state, struct registers *registers);
/* Turns the registers of _sigtramp, inside its call to a handler, into those that the signal interrupted. */
bool thread_state_leave_signal(const struct arch *arch, struct memory *stack, struct registers *registers);
