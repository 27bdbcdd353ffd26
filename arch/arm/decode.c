/* Decodes ARM and Thumb instructions in their place: IT blocks, literal pools, and the idioms for jumps. */
#include <string.h>

#include "arch/analysis/walks.h"
#include "arch/arm/operations.h"
#include "arch/arm/switch.h"

enum { CONDITION_ALWAYS = 14, IT_BLOCK_MAX_SIZE = 16, THUMB_RETURN = 0x4770 };

static bool is_it(uint16_t half)
{
    return half >> 8 == 0xbf && half & 0xf;
}

/* The context is the processor's ITSTATE: a condition, and a mask that shifts at each instruction. */
static uint8_t advance_it(uint8_t context)
{
    return context & 7 ? (context & 0xe0) | (context << 1 & 0x1f) : 0;
}

static uint8_t context_at(struct memory *code, uint64_t pc)
{
    uint16_t before[IT_BLOCK_MAX_SIZE / 2];
    const size_t count = ARRAY_SIZE(before);
    if (!arm_is_thumb(pc) || !memory_read(code, arm_place(pc) - sizeof before, before, sizeof before))
        return 0;
    for (size_t it = count - 1; it > 0; it--) {
        if (!is_it(before[it]))
            continue;
        uint8_t context = (uint8_t)before[it];
        size_t at = it + 1;
        for (; at < count && context; context = advance_it(context))
            at += thumb_is_wide(before[at]) ? 2 : 1;
        if (at == count)
            return context;
    }
    return 0;
}

/* For a PLT entry (add ip, pc, #N; one or two of add ip, ip, #N; ldr pc, [ip, #N]!), its GOT slot; or 0. */
static uint64_t find_linkage_slot(struct memory *code, uint64_t address, uint32_t bits)
{
    uint32_t before[3], slot = bits & 0xfff;
    if (bits >> 12 != 0xe5bcf || !memory_read(code, address - sizeof before, before, sizeof before))
        return 0;
    for (unsigned back = 1; back <= ARRAY_SIZE(before); back++) {
        uint32_t sum = before[ARRAY_SIZE(before) - back];
        slot += arm_rotated_immediate(sum);
        if (sum >> 12 == 0xe28fc)
            return (uint32_t)(slot + address - 4 * back + 8);
        if (sum >> 12 != 0xe28cc)
            break;
    }
    return 0;
}

static void refine_indirect_jump(struct memory *code, uint64_t address, uint32_t bits,
                                 struct instruction *out)
{
    bool thumb = arm_is_thumb(address);
    if (thumb && bits == 0x4778) { /* bx pc */
        out->flow = FLOW_JUMP;
        out->target = (arm_place(address) + 4) & ~UINT64_C(3);
    } else if (!thumb && arm_link_is_set(code, address)) {
        out->flow = FLOW_INDIRECT_CALL;
    } else if (arm_table_kind(code, address, bits) != TABLE_NONE) {
        out->flow = FLOW_SWITCH;
    } else {
        out->target = out->literal ? out->literal : thumb ? 0 : find_linkage_slot(code, address, bits);
    }
}

static bool decode_operation(struct memory *code, uint64_t address, uint32_t bits, struct instruction *out)
{
    bool thumb = arm_is_thumb(address);
    struct operation operation;
    if (!arm_operation_of(bits, out->size, thumb, &operation))
        return false;
    memcpy(out, &operation.instruction, offsetof(struct instruction, effects));
    memcpy(out->effects, operation.instruction.effects, out->effect_count * sizeof *out->effects);
    if (out->literal_size)
        out->literal = (uint32_t)(((address + (thumb ? 4 : 8)) & ~UINT64_C(3)) + operation.literal_offset);
    if (bits == THUMB_RETURN && thumb && arm_table_kind(code, address, bits) != TABLE_NONE)
        out->flow = FLOW_SWITCH; /* lr is a register like any other once it is saved. */
    else if (out->flow == FLOW_INDIRECT_JUMP)
        refine_indirect_jump(code, address, bits, out);
    return true;
}

static unsigned condition_of(uint64_t address, const uint8_t *bytes, uint8_t context)
{
    return !arm_is_thumb(address) ? bytes[3] >> 4 : context ? context >> 4 : CONDITION_ALWAYS;
}

static bool decode_one(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size,
                       uint8_t context, struct instruction *out)
{
    bool thumb = arm_is_thumb(address);
    out->size = thumb && size >= 2 && !thumb_is_wide((uint16_t)(bytes[1] << 8)) ? 2 : 4;
    if (size < out->size || (!thumb && address % 4))
        return false;
    uint32_t bits = 0;
    memcpy(&bits, bytes, out->size);
    if (thumb && is_it((uint16_t)bits)) {
        out->next_context = (uint8_t)bits;
        return true;
    }
    if (arm_direct_call(address, bits, &out->target))
        out->flow = FLOW_CALL;
    else if (arm_direct_jump(address, bits, &out->target, &out->conditional))
        out->flow = FLOW_JUMP;
    else if (!decode_operation(code, address, bits, out))
        return false;

    if (condition_of(address, bytes, context) < CONDITION_ALWAYS) {
        out->conditional = true;
        out->may_begin = false;
    }
    out->next_context = advance_it(context);
    return true;
}

static bool moves_sp_conditionally(const struct instruction *instruction)
{
    for (unsigned i = 0; instruction->conditional && i < instruction->effect_count; i++)
        if (instruction->effects[i].kind == EFFECT_MOVE && instruction->effects[i].reg == ARM_SP)
            return instruction->flow == FLOW_NEXT;
    return false;
}

/* An epilogue such as `addeq sp, #8; popeq {pc}` runs as a whole or not at all, so it counts as one
 * instruction. */
static bool decode(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size, uint8_t context,
                   struct instruction *out)
{
    if (!decode_one(code, address, bytes, size, context, out))
        return false;
    if (!moves_sp_conditionally(out))
        return true;
    struct instruction whole = *out;
    while (whole.flow == FLOW_NEXT) {
        struct instruction next = {0};
        const uint8_t *rest = bytes + whole.size;
        uint64_t place = address + whole.size;
        if (!decode_one(code, place, rest, size - whole.size, whole.next_context, &next) ||
            condition_of(place, rest, whole.next_context) != condition_of(address, bytes, context) ||
            whole.effect_count + next.effect_count > INSTRUCTION_MAX_EFFECTS || instruction_is_call(&next))
            return true;
        memcpy(whole.effects + whole.effect_count, next.effects, next.effect_count * sizeof *next.effects);
        whole.effect_count += next.effect_count;
        whole.clobbered |= next.clobbered;
        whole.size += next.size;
        whole.flow = next.flow;
        whole.target = next.target;
        whole.next_context = next.next_context;
    }
    *out = whole;
    return true;
}

/* As after a check of the stack's canary. The epilogue before such a call can only have been taken. */
static bool is_fatal_call(struct memory *code, uint64_t address)
{
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(&arm_instructions, code);
    const struct instruction *call = code_reader_at(&reader, address, 0);
    if (call && call->flow == FLOW_JUMP && !call->conditional)
        call = code_reader_at(&reader, address = call->target, 0);
    return call && call->flow == FLOW_CALL &&
           classify_call(&reader, call, address + call->size) == CALLEE_NEVER_RETURNS;
}

bool arm_frame_depends_on_flags(struct memory *code, uint64_t pc)
{
    uint8_t bytes[2 * INSTRUCTION_MAX_SIZE], *at_pc = bytes + INSTRUCTION_MAX_SIZE;
    if (!memory_read(code, arm_place(pc) - INSTRUCTION_MAX_SIZE, bytes, sizeof bytes) ||
        condition_of(pc, at_pc, context_at(code, pc)) >= CONDITION_ALWAYS)
        return false;
    for (unsigned back = 2; back < INSTRUCTION_MAX_SIZE; back += 2) {
        struct instruction before = {0};
        if (decode(code, pc - back, at_pc - back, INSTRUCTION_MAX_SIZE, context_at(code, pc - back),
                   &before) &&
            before.conditional && before.effect_count && before.flow != FLOW_NEXT && before.size > back)
            return !is_fatal_call(code, pc - back + before.size);
    }
    return false;
}

const struct instruction_set arm_instructions = {
    .arch = &arch_arm,
    .frame_pointers = REGISTER_BIT(ARM_THUMB_FP) | REGISTER_BIT(ARM_FP),
    .alignment = 2,
    .call_alignment = 8,
    .has_fixed_frames = true,
    .decode = decode,
    .context_at = context_at,
    .switch_targets = arm_switch_targets,
};
