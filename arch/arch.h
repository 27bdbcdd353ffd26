/* One table for each architecture. All are compiled on every host. */
#pragma once

#include <stddef.h>

#include "arch/rule.h"
#include "base/memory.h"

enum { ARCH_MAX_FRAME_LAYOUTS = 4 };

/* A question for code analysis. Code addresses keep the Thumb bit. */
struct code_query {
    struct memory *code;
    uint64_t pc;                           /* The next instruction to run. */
    bool is_return_address;                /* The frame is inside a call that ends at pc. */
    uint64_t function_start, function_end; /* Both 0 where unknown. */
    bool needs_stack_pointer;              /* The frame pointer is unknown: only a rule from sp will do. */
    bool must_be_quick; /* Bounds can be found, at a cost: give up unless the answer is near. */
    bool checks_table;  /* A table has an answer, which only a sure one is to replace. */
};

/* How code is on its way into a frame other than its caller's. */
enum handover {
    HANDOVER_NONE,
    HANDOVER_UNDER_WAY,                 /* The registers are partly the other frame's. */
    HANDOVER_REWRITES_SAVED_REGISTERS,  /* In a function of libgcc's that ends with __builtin_eh_return. */
    HANDOVER_REWRITES_PUSHED_REGISTERS, /* In an entry point of libgcc's unwinder for 32-bit ARM. */
};

struct instruction_set;
struct reference_listener;

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    bool packs_wide_fields;       /* A field of 8 bytes is aligned to only 4. */
    uint8_t stack_pointer;        /* DWARF numbers. */
    uint8_t frame_pointer;        /* The usual one; Thumb code has another. */
    uint8_t return_address;       /* The link register, or x86's column for the return address. */
    uint8_t arguments[3];         /* The registers of a call's first ones. */
    uint32_t callee_saved;        /* Registers that a call preserves, apart from sp. */
    uint64_t mode_bits;           /* Bits of a code address that select an instruction set. */
    struct frame_rule entry_rule; /* Holds at a function's first instruction. */
    bool has_inexact_tables; /* Some compilers' tables hold only in calls, not in prologues and epilogues. */
    uint32_t
        exception_registers; /* They carry an exception, and only code that delivers one saves just these. */
    const struct instruction_set *instructions;

    /* Works a rule out from the instructions. False where it is not sure. */
    bool (*analyse)(const struct code_query *query, struct frame_rule *rule);
    /* Whether a call ends at this address. The callee is 0 for an indirect call. */
    bool (*follows_call)(struct memory *code, uint64_t return_address, uint64_t *callee);
    /* Whether compilers take a call of this for a plain instruction, and so put it in prologues. May be NULL.
     */
    bool (*is_called_anywhere)(struct memory *code, uint64_t callee);
    /* Whether a PLT entry starts at this address; gives the slot that it jumps through. */
    bool (*find_stub_slot)(struct memory *code, uint64_t address, uint64_t *slot);
    /* The frame-pointer layouts that code at pc may use, likeliest first. Returns their number. */
    size_t (*frame_layouts)(uint64_t pc, struct frame_rule rules[ARCH_MAX_FRAME_LAYOUTS]);
    /* Whether pc is in a signal trampoline; gives a RULE_SIGNAL. */
    bool (*find_signal_rule)(struct memory *code, uint64_t pc, struct frame_rule *rule);
    /* Loads the registers from the context that a RULE_SIGNAL points at. Keeps signature_mask. */
    bool (*read_signal_context)(struct memory *stack, uint64_t address, struct registers *registers);
    /* One of the first three, with pc at a function's start. NULL where they are always in `arguments`. */
    bool (*read_argument)(struct memory *code, struct memory *stack, const struct registers *registers,
                          unsigned index, uint64_t *value);
    /* Sets the mode bits of a pc that came without them, judging by the code. NULL where there are none. */
    uint64_t (*complete_pc)(struct memory *code, uint64_t pc);
    /* What the unwind tables do not show of it. May be NULL. */
    enum handover (*find_handover)(struct memory *code, uint64_t pc, bool in_call);
    /* See arch/analysis/references.h. The address is a multiple of the word size. */
    void (*find_references)(uint64_t address, const uint8_t *bytes, size_t size,
                            struct reference_listener *listener);
    /*
     * Narrows `start` and `end` down to the function around pc, from the code alone. It does best where
     * `start` is that of some function.
     */
    bool (*find_function)(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end);
};

extern const struct arch arch_x86_64, arch_x86, arch_aarch64, arch_arm;

/* NULL for an architecture that is not supported. */
const struct arch *arch_for_elf(uint16_t machine, unsigned word_size);
/* What people call it, supported or not: "AArch64", say. */
const char *arch_describe_elf(uint16_t machine, unsigned word_size);
