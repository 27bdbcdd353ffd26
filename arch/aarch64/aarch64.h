/* AArch64's registers, by DWARF number, and what its files share. */
#pragma once

#include "arch/analysis/instruction.h"

enum {
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    AARCH64_CALLEE_SAVED = 0x3ff80000, /* x19 to x29 */
};

extern const struct instruction_set aarch64_instructions;
