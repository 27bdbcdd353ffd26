#include "runtime/mono/arch/mono_arch.h"

#include <string.h>

#include "base/reader.h"
#include "base/util.h"

#define PUSH_ALL 0xe92d5fffU
#define PUSH_R0_R1 0xe92d0003U
#define PUSH_R0_R1_IP_PC 0xe92d9003U
#define LDR_PC_FROM_IP 0xe51cf000U
#define ADD_SP_8 0xe28dd008U
#define ADD_R0_8 0xe2800008U
#define LDR_PC_NEXT 0xe59ff000U

static bool match_specific(const uint32_t *words, uint64_t address, struct mono_stub *stub)
{
    if (words[1] >> 24 == 0xeb) { /* bl */
        uint32_t target = (uint32_t)(address + 12 + (uint64_t)sign_extend(words[1], 24) * 4);
        *stub = (struct mono_stub){.kind = MONO_STUB_SPECIFIC, .size = 12, .target = target};
        return true;
    }
    *stub = (struct mono_stub){.kind = MONO_STUB_SPECIFIC, .size = 24, .target = words[5]};
    return words[1] == 0xe59f1008U; /* ldr r1, [pc, #8] */
}

/* The JIT makes ARM code, never Thumb. */
static bool match_stub(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    uint32_t words[MONO_STUB_BYTES / 4];
    memcpy(words, bytes, sizeof words);
    if (words[0] == PUSH_ALL)
        return match_specific(words, address, stub);
    if (words[0] == 0xe59fc004U && words[1] == ADD_R0_8)
        *stub = (struct mono_stub){.kind = MONO_STUB_UNBOX, .size = 16};
    else if ((words[0] & 0xffff0fffU) == 0xe59f0000U && words[1] == LDR_PC_NEXT)
        *stub = (struct mono_stub){.kind = MONO_STUB_STATIC_RGCTX, .size = 16};
    else if (words[0] == PUSH_R0_R1 || words[0] == PUSH_R0_R1_IP_PC)
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT};
    else if (words[0] == 0xe1a0c00dU && words[1] == 0xe92d5ff0U && words[2] == 0xe24dd008U &&
             words[3] == 0xe590c000U)
        *stub = (struct mono_stub){.kind = MONO_STUB_CALL_FILTER, .size = 44};
    else
        return false;
    return true;
}

/* An IMT search ends by popping its target into pc, which code analysis would take for a return. */
static bool rule_by_form(const struct code_query *query, struct frame_rule *rule)
{
    uint32_t first, next;
    if (query->is_return_address || !memory_read(query->code, query->function_start, &first, sizeof first) ||
        !memory_read(query->code, query->pc, &next, sizeof next) ||
        (first != PUSH_ALL && first != PUSH_R0_R1 && first != PUSH_R0_R1_IP_PC))
        return false;
    *rule = arch_arm.entry_rule;
    if (query->pc != query->function_start && (next & 0xff7ff000U) != LDR_PC_FROM_IP)
        rule->cfa_offset = next == ADD_SP_8 ? 8 : 4 * __builtin_popcount(first & 0xffff);
    return true;
}

enum { LOAD_REACH = 512, ANCHOR_REACH = 4096, ANCHOR_USE_SIZE = 32 };

static uint32_t word_at(const uint8_t *bytes, size_t offset)
{
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

/* Where the last load of a register from a literal pool, before `add`, takes its word from; or 0. */
static size_t find_literal(const uint8_t *bytes, size_t add, unsigned reg, bool thumb)
{
    size_t step = thumb ? 2 : 4;
    for (size_t back = step; back <= MIN(add, (size_t)LOAD_REACH); back += step) {
        size_t load = add - back, thumb_pc = (load + 4) & ~(size_t)3;
        uint32_t word = word_at(bytes, load);
        if (!thumb && (word & 0xfffff000U) == (0xe59f0000U | reg << 12))
            return load + 8 + (word & 0xfff);
        if (thumb && reg < 8 && (word & 0xff00) == (0x4800 | reg << 8))
            return thumb_pc + (word & 0xff) * 4;
        if (thumb && (word & 0xf000ffffU) == (0xf8dfU | reg << 28))
            return thumb_pc + (word >> 16 & 0xfff);
    }
    return 0;
}

static uint32_t rotate_right(uint32_t value, unsigned count)
{
    return value >> count % 32 | value << -count % 32;
}

/* What `add Rd, reg, #N` adds, in ARM or in 32 bits of Thumb; 0 for anything else. */
static uint32_t constant_added_to(unsigned reg, uint32_t word, bool thumb, unsigned *result)
{
    *result = thumb ? word >> 24 & 15 : word >> 12 & 15;
    if (!thumb)
        return (word & 0xffff0000U) == (0xe2800000U | reg << 16)
                   ? rotate_right(word & 0xff, (word >> 8 & 15) * 2)
                   : 0;
    uint32_t bits = (word & 0x400) << 1 | (word >> 20 & 0x700) | (word >> 16 & 0xff);
    if ((word & 0x8000fbffU) == (0xf200U | reg)) /* addw */
        return bits;
    if ((word & 0x8000fbffU) == (0xf100U | reg)) /* add.w */
        return bits < 0x100 ? bits : rotate_right(0x80 | (bits & 0x7f), bits >> 7);
    return 0;
}

/* An address is a word from a literal pool, plus pc. That may be gcc's anchor, to which constants are added.
 */
static void follow_address(const uint8_t *bytes, size_t size, uint64_t address, size_t add, bool thumb,
                           struct address_search *search)
{
    uint32_t word = word_at(bytes, add);
    unsigned reg = thumb ? (word >> 4 & 8) | (word & 7) : word & 15, result;
    size_t literal = find_literal(bytes, add, reg, thumb);
    if (!literal || literal + sizeof word > size)
        return;
    uint32_t value = word_at(bytes, literal) + (uint32_t)(address + add) + (thumb ? 4 : 8);
    bool is_near = false;
    for (size_t i = 0; i < search->count; i++)
        is_near |= (uint32_t)search->wanted[i] - value < ANCHOR_REACH;
    if (!is_near)
        return;
    address_search_note(search, address + add, value);
    for (size_t at = add; at + sizeof word <= MIN(size, add + ANCHOR_USE_SIZE); at += thumb ? 2 : 4) {
        uint32_t constant = constant_added_to(reg, word_at(bytes, at), thumb, &result);
        if (constant)
            address_search_note(search, address + at, value + constant);
        if (constant && result == reg)
            value += constant;
    }
}

static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, struct address_search *search)
{
    enum { THUMB_ADD_PC_MASK = 0xff78, THUMB_ADD_PC = 0x4478 };
    const uint8_t *words = __builtin_assume_aligned(bytes, 4);
    for (size_t at = 0; at + 2 * sizeof(uint32_t) <= size; at += 4) {
        uint32_t word = word_at(words, at);
        if ((word & 0xffff0ff0U) == 0xe08f0000U) /* add Rd, pc, Rm */
            follow_address(bytes, size, address, at, false, search);
        if ((word & THUMB_ADD_PC_MASK) == THUMB_ADD_PC)
            follow_address(bytes, size, address, at, true, search);
        if ((word >> 16 & THUMB_ADD_PC_MASK) == THUMB_ADD_PC)
            follow_address(bytes, size, address, at + 2, true, search);
    }
}

static bool find_callee(uint64_t instruction, uint64_t address, uint64_t *callee)
{
    *callee = (uint32_t)(address + 8 + (uint64_t)sign_extend(instruction << 2, 26));
    return instruction >> 24 == 0xeb; /* bl */
}

const struct mono_arch mono_arm = {
    .accessors = &accessor_arm,
    .code_alignment = 4,
    .call_size = 4,
    .context_size = 208,
    .context_sp = 56,
    .context_registers = 4,
    .context_register_count = 15,
    .fault_gaps = {16, 16, 16, 16},
    .find_callee = find_callee,
    .match_stub = match_stub,
    .rule_by_form = rule_by_form,
    .find_addresses = find_addresses,
};
