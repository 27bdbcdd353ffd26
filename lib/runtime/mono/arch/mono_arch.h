/* What differs among architectures in the code that Mono makes, and in the contexts that it saves. */
#pragma once

#include "arch/analysis/accessor.h"

/* Code of the runtime's own making that has no name in its tables. */
enum mono_stub_kind {
    MONO_STUB_SPECIFIC, /* Passes one method or slot to a generic trampoline. */
    MONO_STUB_UNBOX,
    MONO_STUB_STATIC_RGCTX,
    MONO_STUB_IMT,
    MONO_STUB_DELEGATE,
    MONO_STUB_THROW,
    MONO_STUB_CALL_FILTER,
    MONO_STUB_RESTORE_CONTEXT,
    MONO_STUB_OTHER,
};

struct mono_stub {
    enum mono_stub_kind kind;
    uint32_t size;   /* 0 where the first instructions do not tell. */
    uint64_t target; /* A specific trampoline's generic one. */
};

/* How much of a stub match_stub may look at. */
enum { MONO_STUB_BYTES = 48, MONO_MAX_FAULT_GAPS = 4 };

/* For the code that computes certain addresses. */
struct address_search {
    const uint64_t *wanted;
    size_t count;
    void (*found)(struct address_search *self, size_t index, uint64_t instruction);
    uint64_t offset_table; /* On 32-bit x86, once a piece of the code has shown it. */
};

static inline void address_search_note(struct address_search *search, uint64_t instruction, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->wanted[i] == address)
            search->found(search, i, instruction);
}

struct mono_arch {
    const struct accessor_decoder *accessors;
    uint8_t code_alignment, call_size;
    /* Whether Mono's unwind ops hold at every instruction, and not only at calls. */
    bool ops_cover_epilogues;
    /* Whether they, and AOT images' tables, give sp and the frame pointer each other's numbers. They are then
     * not read. */
    bool ops_swap_registers;
    /* Whether some trampolines are in no table, and match_stub does not know them either. */
    bool has_unknown_trampolines;

    /* A MonoContext. */
    uint16_t context_size, context_sp, context_pc, context_registers;
    uint16_t mono_4_context_size; /* It has less of each vector register. 0 where that is not known. */
    uint8_t context_register_count;
    const uint8_t *context_numbers; /* The DWARF number of each register; NULL where they are in order. */
    /* After a fault, Mono resumes in its handler with sp lower by one of these. */
    uint8_t fault_gaps[MONO_MAX_FAULT_GAPS];
    bool has_fault_trampoline; /* It resumes in one that keeps the frame pointer, so no gap matters. */
    uint8_t red_zone;
    uint8_t
        fault_context_offset; /* From a signal stack, Mono puts the context this far above the fake call. */
    bool fault_fakes_call;    /* The handler's return address is then the faulting instruction. */

    /* Where an instruction of call_size bytes, the first the lowest, leads if it is a direct call. */
    bool (*find_callee)(uint64_t instruction, uint64_t address, uint64_t *callee);
    /* Whether a stub starts with these MONO_STUB_BYTES. */
    bool (*match_stub)(const uint8_t *bytes, uint64_t address, struct mono_stub *stub);
    /* Whether the frame is already gone at pc, given the rule of the method's body. NULL where unneeded. */
    bool (*has_left_frame)(struct memory *code, uint64_t pc, const struct frame_rule *body);
    /* The rule of code that its first bytes give away, which comes before any other. May be NULL. */
    bool (*rule_by_form)(const struct code_query *query, struct frame_rule *rule);
    /* Goes through a piece of code. `bytes` is aligned for any type. */
    void (*find_addresses)(const uint8_t *bytes, size_t size, uint64_t address,
                           struct address_search *search);
};

extern const struct mono_arch mono_x86_64, mono_x86, mono_aarch64, mono_arm;

/* NULL where Mono is not read on that architecture. */
const struct mono_arch *mono_arch_for(const struct arch *arch);
