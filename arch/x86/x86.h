/* What the files of arch/x86 share. The instructions are x86-64's, so the decoder is that one. */
#pragma once

#include "arch/analysis/instruction.h"

/* DWARF numbers, which are those of the encoding too. */
enum {
    I386_EAX,
    I386_ECX,
    I386_EDX,
    I386_EBX,
    I386_ESP,
    I386_EBP,
    I386_ESI,
    I386_EDI,
    I386_RETURN_ADDRESS,
};

#define I386_CALLEE_SAVED \
    (REGISTER_BIT(I386_EBX) | REGISTER_BIT(I386_EBP) | REGISTER_BIT(I386_ESI) | REGISTER_BIT(I386_EDI))

extern const struct instruction_set x86_instructions;

/* From the number that a register has on x86-64. */
uint8_t x86_renumber(unsigned wide_number);

/* Whether it is a __x86.get_pc_thunk, which only copies its return address to a register. */
bool x86_is_pc_thunk(struct memory *code, uint64_t function, unsigned *number);
/* Whether it is a `pop` of what the call just before it has pushed, which was no call but a way to get pc. */
bool x86_is_pc_pop(struct memory *code, uint64_t address);
/* The global offset table of the module that has this code. */
bool x86_find_offset_table(struct memory *code, uint64_t address, uint64_t *table);
/* The same, from the first function in these bytes that computes it. */
bool x86_find_offset_table_in(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *table);
bool x86_read_argument(struct memory *code, struct memory *stack, const struct registers *registers,
                       unsigned index, uint64_t *value);
bool x86_find_realigned_rule(const struct code_query *query, struct frame_rule *rule);
enum handover x86_find_handover(struct memory *code, uint64_t pc, bool in_call);
bool x86_find_stub_slot(struct memory *code, uint64_t address, uint64_t *slot);
