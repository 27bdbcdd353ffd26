/* What the files of arch/x86_64 share. */
#pragma once

#include "arch/arch.h"

/* DWARF numbers. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RETURN_ADDRESS,
};

#define X86_CALLEE_SAVED \
    (REGISTER_BIT(X86_RBX) | REGISTER_BIT(X86_RBP) | REGISTER_BIT(X86_R12) | REGISTER_BIT(X86_R13) | \
     REGISTER_BIT(X86_R14) | REGISTER_BIT(X86_R15))
