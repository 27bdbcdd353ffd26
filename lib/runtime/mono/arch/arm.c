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
static bool stub_rule(const struct code_query *query, struct frame_rule *rule)
{
    uint32_t first, next;
    if (!memory_read(query->code, query->function_start, &first, sizeof first) ||
        !memory_read(query->code, query->pc, &next, sizeof next) ||
        (first != PUSH_ALL && first != PUSH_R0_R1 && first != PUSH_R0_R1_IP_PC))
        return false;
    *rule = arch_arm.entry_rule;
    if (query->pc != query->function_start && (next & 0xff7ff000U) != LDR_PC_FROM_IP)
        rule->cfa_offset = next == ADD_SP_8 ? 8 : 4 * __builtin_popcount(first & 0xffff);
    return true;
}

enum { POOL_REACH = 4096 + 8, LOAD_REACH = 512 };

static uint32_t word_at(const uint8_t *bytes, size_t offset)
{
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

/* Whether `add Rn, pc` is at `add`, and the last load of Rn from a pool before it was of the word at `pool`.
 */
static bool adds_pc_to(const uint8_t *bytes, size_t add, size_t pool, bool thumb)
{
    uint32_t word = word_at(bytes, add);
    size_t step = thumb ? 2 : 4;
    if (add % step || (thumb ? (word & 0xff78) != 0x4478 : (word & 0xffff0ff0U) != 0xe08f0000U))
        return false;
    unsigned reg = thumb ? (word >> 4 & 8) | (word & 7) : word & 15;
    for (size_t back = step; back <= MIN(add, (size_t)LOAD_REACH); back += step) {
        size_t load = add - back, thumb_pc = (load + 4) & ~(size_t)3;
        word = word_at(bytes, load);
        if (!thumb && (word & 0xfffff000U) == (0xe59f0000U | reg << 12))
            return pool == load + 8 + (word & 0xfff);
        if (thumb && reg < 8 && (word & 0xff00) == (0x4800 | reg << 8))
            return pool == thumb_pc + (word & 0xff) * 4;
        if (thumb && (word & 0xf000ffffU) == (0xf8dfU | reg << 28))
            return pool == thumb_pc + (word >> 16 & 0xfff);
    }
    return false;
}

static void check_pool_word(const uint8_t *bytes, size_t pool, uint64_t address,
                            struct address_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        for (int thumb = 0; thumb < 2; thumb++) {
            uint32_t add = (uint32_t)(search->wanted[i] - address) - word_at(bytes, pool) - (thumb ? 4 : 8);
            if (add < pool && pool - add <= POOL_REACH && adds_pc_to(bytes, add, pool, thumb))
                search->found(search, i, address + add);
        }
    }
}

/*
 * An address is a word from a literal pool, plus pc. So a word that leads to a wanted one is near its
 * distance from it, which rules nearly all words out: decoding each would take a small board most of a
 * second.
 */
static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, struct address_search *search)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    for (size_t i = 0; i < search->count; i++) {
        lowest = search->wanted[i] ? MIN(lowest, (uint32_t)search->wanted[i]) : lowest;
        highest = MAX(highest, (uint32_t)search->wanted[i]);
    }
    const uint8_t *words = __builtin_assume_aligned(bytes, 4);
    for (size_t pool = 0; highest && pool + 4 <= size; pool += 4)
        if ((uint32_t)(word_at(words, pool) + (uint32_t)address + pool - lowest + 8) <=
            highest - lowest + POOL_REACH)
            check_pool_word(bytes, pool, address, search);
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
    .stub_rule = stub_rule,
    .find_addresses = find_addresses,
};
