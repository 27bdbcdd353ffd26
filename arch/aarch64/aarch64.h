/* AArch64's registers, by DWARF number, and what its files share. */
#pragma once

#include "arch/analysis/instruction.h"
#include "base/reader.h"

enum {
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    AARCH64_CALLEE_SAVED = 0x3ff80000, /* x19 to x29 */
};

extern const struct instruction_set aarch64_instructions;

/* What the adr or adrp at an address gives. */
static inline uint64_t aarch64_formed_address(uint64_t address, uint32_t bits)
{
    uint64_t distance = (uint64_t)sign_extend((bits >> 5 & 0x7ffff) << 2 | (bits >> 29 & 3), 21);
    return bits >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
}

void aarch64_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                             struct reference_listener *listener);
