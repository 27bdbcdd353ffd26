#include "arch/mono_arch.h"

#include <string.h>

#include "base/reader.h"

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
        *stub = (struct mono_stub){MONO_STUB_SPECIFIC, 12, target};
        return true;
    }
    *stub = (struct mono_stub){MONO_STUB_SPECIFIC, 24, words[5]};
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
        *stub = (struct mono_stub){MONO_STUB_UNBOX, 16};
    else if ((words[0] & 0xffff0fffU) == 0xe59f0000U && words[1] == LDR_PC_NEXT)
        *stub = (struct mono_stub){MONO_STUB_STATIC_RGCTX, 16};
    else if (words[0] == PUSH_R0_R1 || words[0] == PUSH_R0_R1_IP_PC)
        *stub = (struct mono_stub){MONO_STUB_IMT};
    else if (words[0] == 0xe1a0c00dU && words[1] == 0xe92d5ff0U && words[2] == 0xe24dd008U &&
             words[3] == 0xe590c000U)
        *stub = (struct mono_stub){MONO_STUB_CALL_FILTER, 44};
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

/* A word from a literal pool, to which pc is then added. Tries both instruction sets. */
static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, address_callback *callback,
                           void *context)
{
    uint32_t literals[16] = {0};
    for (size_t i = 0; i + 4 <= size; i += 2) {
        uint32_t word;
        memcpy(&word, bytes + i, sizeof word);
        size_t pool = 0, thumb_pc = (i + 4) & ~(size_t)3;
        unsigned reg = 0;
        if (i % 4 == 0 && (word & 0xffff0000U) == 0xe59f0000U)
            reg = word >> 12 & 15, pool = i + 8 + (word & 0xfff);
        else if (i % 4 == 0 && (word & 0xffff0ff0U) == 0xe08f0000U)
            callback(context, address + i, (uint32_t)(address + i + 8 + literals[word & 15]));
        else if ((word & 0xf800) == 0x4800)
            reg = word >> 8 & 7, pool = thumb_pc + (word & 0xff) * 4;
        else if ((word & 0xffff) == 0xf8df)
            reg = word >> 28, pool = thumb_pc + (word >> 16 & 0xfff);
        else if ((word & 0xff78) == 0x4478)
            callback(context, address + i,
                     (uint32_t)(address + i + 4 + literals[(word >> 4 & 8) | (word & 7)]));
        if (pool && pool + 4 <= size)
            memcpy(&literals[reg], bytes + pool, 4);
    }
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
    .match_stub = match_stub,
    .stub_rule = stub_rule,
    .find_addresses = find_addresses,
};
