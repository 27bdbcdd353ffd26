/* 32-bit ARM's registers, by DWARF number, and what its files share. */
#pragma once

#include "arch/analysis/instruction.h"

enum {
    ARM_THUMB_FP = 7,
    ARM_FP = 11,
    ARM_IP = 12,
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15,
    ARM_CALLEE_SAVED = 0x0ff0, /* r4 to r11 */
    ARM_THUMB_BIT = 1,         /* In a code address. */
    ARM_STATUS_THUMB = 0x20,   /* In the CPSR. */
};

extern const struct instruction_set arm_instructions;

static inline bool arm_is_thumb(uint64_t address)
{
    return address & ARM_THUMB_BIT;
}

/* Where the bytes of the instruction at a code address are. */
static inline uint64_t arm_place(uint64_t address)
{
    return address & ~(uint64_t)ARM_THUMB_BIT;
}

/* Whether this halfword begins a 32-bit Thumb instruction. */
static inline bool thumb_is_wide(uint16_t first)
{
    return first >= 0xe800;
}

/* The constant in the low twelve bits of an ARM instruction. */
static inline uint32_t arm_rotated_immediate(uint32_t bits)
{
    unsigned rotation = (bits >> 8 & 0xf) * 2;
    return (bits & 0xff) >> rotation | (bits & 0xff) << (-rotation & 31);
}

/* Decodes bl and blx with an immediate; Thumb's first halfword is the low half of `bits`. */
bool arm_direct_call(uint64_t address, uint32_t bits, uint64_t *callee);
/* The same for b, cbz and cbnz. `tests` tells of a condition in a Thumb instruction's own bits. */
bool arm_direct_jump(uint64_t address, uint32_t bits, uint64_t *target, bool *tests);
/* Whether the ARM instruction before this address is `mov lr, pc`, which makes a call of a jump. */
bool arm_link_is_set(struct memory *code, uint64_t address);
bool arm_follows_call(struct memory *code, uint64_t return_address, uint64_t *callee);
/* Whether pc is in the midst of a conditional epilogue, which may or may not be taking effect. */
bool arm_frame_depends_on_flags(struct memory *code, uint64_t pc);
enum handover arm_find_handover(struct memory *code, uint64_t pc, bool in_call);
void arm_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                         struct reference_listener *listener);
uint64_t arm_complete_pc(struct memory *code, uint64_t pc);
/* The nearest push of lr before an address; or the floor. */
uint64_t arm_find_prologue(struct memory *code, uint64_t address, uint64_t floor);
bool arm_find_function(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end);
