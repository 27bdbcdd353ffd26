/* Registers, and the one form into which every kind of unwind information is turned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { REGISTER_COUNT = 32, RULE_MAX_SAVED = 14 };

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

struct registers {
    uint64_t pc;                    /* On 32-bit ARM, bit 0 is set in Thumb code. */
    uint64_t value[REGISTER_COUNT]; /* By DWARF number. */
    uint32_t known;                 /* A blocked thread shows only a few. */
    uint64_t signature_mask;        /* Pointer authentication: bits to clear from a return address. */
    bool lacks_mode;                /* The pc may be missing its Thumb bit. */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known & REGISTER_BIT(number));
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= REGISTER_BIT(number);
}

enum rule_kind {
    RULE_NONE,
    RULE_OFFSETS,    /* The fields of struct frame_rule say it all. */
    RULE_ROOT,       /* The thread's first frame. */
    RULE_SIGNAL,     /* A signal trampoline: the interrupted context is at sp + cfa_offset. */
    RULE_EXPRESSION, /* Too rich for this form: the object evaluates it each time. */
    RULE_HANDOVER, /* Another frame's registers are being put in place, as by longjmp: there is no caller. */
    RULE_INDIRECT, /* As RULE_OFFSETS, but from the word at cfa_register + cfa_slot in place of the register.
                    */
};

/*
 * The CFA, which is the caller's sp, is cfa_register + cfa_offset. Each saved register is loaded from
 * CFA + its offset. The return address is then the value of return_register.
 */
struct frame_rule {
    uint8_t kind;
    uint8_t cfa_register;
    uint8_t return_register;
    uint8_t saved_count;
    int32_t cfa_offset;
    int32_t cfa_slot;
    uint32_t lost; /* Registers whose value in the caller cannot be recovered. */
    uint8_t saved_register[RULE_MAX_SAVED];
    bool is_in_sigreturn; /* With RULE_SIGNAL: pc is already past the trampoline's last instruction. */
    bool has_frame_link;  /* With RULE_INDIRECT: cfa_register points at its own value in the caller. */
    int32_t saved_offset[RULE_MAX_SAVED];
};

/* Notes where a register is saved, in place of any earlier note. False where the rule is full. */
bool rule_save(struct frame_rule *rule, unsigned number, int32_t offset);
