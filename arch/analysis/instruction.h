/*
 * Code analysis is the same on every architecture. Each one only translates its instructions into this form,
 * which keeps what matters to a stack frame: the flow of control, and how words move between registers and
 * the stack.
 */
#pragma once

#include "arch/arch.h"

enum { INSTRUCTION_MAX_EFFECTS = 18, INSTRUCTION_MAX_SIZE = 16 };

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,          /* To `target`. */
    FLOW_CALL,          /* To `target`. The registers that calls do not preserve need not be listed. */
    FLOW_INDIRECT_CALL, /* `target` is the address of the pointer, where that is fixed; or 0. */
    FLOW_INDIRECT_JUMP, /* A tail call or a switch. `target` is as for an indirect call. */
    FLOW_SWITCH,        /* An indirect jump that is known to stay in the function. */
    FLOW_RETURN,        /* To the value that arch->return_address has after the effects. */
    FLOW_TRAP,          /* Execution does not go on. */
};

enum effect_kind {
    EFFECT_MOVE,     /* reg = base + offset */
    EFFECT_LOAD,     /* reg = the word at base + offset */
    EFFECT_STORE,    /* the word at base + offset = reg */
    EFFECT_SPOIL,    /* the word at base + offset = something else */
    EFFECT_CONSTANT, /* reg = offset */
    EFFECT_ADD,      /* reg = base + the register numbered `offset` */
    EFFECT_SUBTRACT, /* reg = base - the register numbered `offset` */
    EFFECT_COMPARE,  /* reg is compared with base, which is what ends a loop of stack probes */
};

struct effect {
    uint8_t kind;
    uint8_t reg, base; /* DWARF numbers. */
    int32_t offset;
};

struct instruction {
    uint64_t target;      /* Code addresses keep the Thumb bit. */
    uint64_t literal;     /* Where a constant that it loads lies among the code. */
    uint8_t literal_size; /* Or 0. */
    uint8_t size;
    uint8_t flow;
    bool conditional;     /* It may also do nothing at all, and go on to the next instruction. */
    bool is_padding;      /* A no-op of the kind that fills gaps. */
    bool may_begin;       /* A prologue may begin with it: it pushes, makes room, or marks an entry. */
    uint8_t next_context; /* Handed to the decoder of the next instruction: the state of an IT block. */
    uint8_t effect_count;
    uint16_t popped_arguments; /* The bytes of them that a return takes off too. They are no part of its
                                  effects. */
    uint32_t clobbered; /* Registers that hold something unknown once the effects, in order, are done. */
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
};

struct instruction_set {
    const struct arch *arch;
    uint32_t frame_pointers; /* Registers that may anchor a frame. */
    uint8_t alignment;       /* Of instructions. */
    uint8_t call_alignment;  /* Of sp at every call. */
    bool has_fixed_frames;   /* Arguments are stored into the frame, never pushed. */
    bool pushes_arguments;   /* All of them, for every call; and some callees take them off. */
    /*
     * `bytes` are those at the address, up to INSTRUCTION_MAX_SIZE. `code` is for literal pools. `context`
     * is 0 after a jump. The instruction starts zeroed. False where the bytes are no instruction.
     */
    bool (*decode)(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size, uint8_t context,
                   struct instruction *instruction);
    /* The context of an instruction that a walk begins at. May be NULL. */
    uint8_t (*context_at)(struct memory *code, uint64_t pc);
    /* The cases of the FLOW_SWITCH at an address, as far as they can be told. May be NULL. */
    size_t (*switch_targets)(struct memory *code, uint64_t address, uint64_t *targets, size_t limit);
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, unsigned reg,
                                   unsigned base, int32_t offset)
{
    if (instruction->effect_count < INSTRUCTION_MAX_EFFECTS)
        instruction->effects[instruction->effect_count++] =
            (struct effect){.kind = kind, .reg = (uint8_t)reg, .base = (uint8_t)base, .offset = offset};
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->conditional || instruction_is_call(instruction);
}

static inline uint32_t instruction_written_registers(const struct instruction *instruction)
{
    uint32_t written = instruction->clobbered;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind != EFFECT_STORE && effect->kind != EFFECT_SPOIL && effect->kind != EFFECT_COMPARE)
            written |= REGISTER_BIT(effect->reg % REGISTER_COUNT);
    }
    return written;
}

/* What an architecture's `analyse` calls. */
bool analyse_code(const struct instruction_set *set, const struct code_query *query, struct frame_rule *rule);
