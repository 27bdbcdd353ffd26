/* What the files of arch/x86_64 share, with each other and with arch/x86. */
#pragma once

#include "arch/analysis/accessor.h"
#include "arch/analysis/instruction.h"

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

extern const struct instruction_set x86_64_instructions;

/* These two decode 32-bit code too, where `word` is 4. The registers have the numbers above either way. */
bool x86_64_decode(struct memory *code, int word, uint64_t address, const uint8_t *bytes, size_t size,
                   struct instruction *instruction);
bool x86_64_decode_step(struct memory *code, int word, uint64_t address, struct accessor_step *step);
bool x86_64_follows_call(struct memory *code, uint64_t return_address, uint64_t *callee);
/* Tells the end of a trampoline from the start of the next function. */
bool x86_64_is_padding(struct memory *code, uint64_t address);

/* Rules for the few pieces of code that are no functions: the start of a thread, and lazy binding. */
bool x86_64_find_stub_rule(const struct instruction_set *set, const struct code_query *query,
                           struct frame_rule *rule);

void x86_64_find_references(uint64_t address, const uint8_t *bytes, size_t size,
                            struct reference_listener *listener);

enum { X86_EVEX_PREFIX = 0x62 };

/* Steps over instructions that are newer than capstone 4: AVX-512, other VEX forms and shadow stacks. */
bool x86_64_decode_recent(const uint8_t *bytes, size_t size, struct instruction *instruction);
