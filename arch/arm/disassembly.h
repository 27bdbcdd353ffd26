/* Capstone's account of an ARM or Thumb instruction, in one form whichever of versions 4 to 6 is linked. */
#pragma once

#include "arch/analysis/disassembler.h"

#if CS_API_MAJOR >= 6
#define ARM_CC_AL ARMCC_AL
#endif

struct arm_disassembly {
    unsigned id;
    uint8_t size;
    uint32_t written; /* Core registers, by DWARF number. */
    bool writes_back;
    bool steps_after; /* The displacement is added to the base only after the access. */
    cs_arm detail;    /* A displacement has its sign, and is always in the memory operand. */
};

enum { ARM_NO_REGISTER = 0xff };

/* The DWARF number of a core register of capstone's, or ARM_NO_REGISTER. */
unsigned arm_register_number(int reg);
bool arm_disassemble(bool thumb, const uint8_t *bytes, size_t size, struct arm_disassembly *out);
