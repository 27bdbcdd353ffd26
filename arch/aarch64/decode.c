/*
 * Decodes from the bit fields, which on AArch64 are few and regular. Capstone 4 is of no help here: it
 * rejects pointer authentication, the atomics and all else since ARMv8.0, and has `cmp sp, x0` write to sp.
 */
#include "arch/aarch64/aarch64.h"

#include <string.h>

#include "base/reader.h"

enum { ZERO_REGISTER = 31 };

static uint32_t field(uint32_t bits, unsigned lowest, unsigned width)
{
    return bits >> lowest & ((UINT32_C(1) << width) - 1);
}

static int32_t signed_field(uint32_t bits, unsigned lowest, unsigned width)
{
    return (int32_t)sign_extend(field(bits, lowest, width), width);
}

/* For the fields in which 31 is the zero register and not sp. */
static void clobber(struct instruction *out, unsigned reg)
{
    if (reg != ZERO_REGISTER)
        out->clobbered |= REGISTER_BIT(reg);
}

static void decode_register_branch(uint32_t bits, struct instruction *out)
{
    unsigned kind = field(bits, 21, 3), reg = field(bits, 5, 5);
    bool authenticates = field(bits, 11, 1);
    if (kind == 1) {
        out->flow = FLOW_INDIRECT_CALL;
    } else if (kind == 0) {
        out->flow = FLOW_INDIRECT_JUMP;
    } else if (kind == 2) {
        out->flow = FLOW_RETURN;
        if (!authenticates && reg != AARCH64_LR)
            instruction_add(out, EFFECT_MOVE, AARCH64_LR, reg, 0);
    } else {
        out->flow = FLOW_TRAP;
    }
}

static void decode_system(uint32_t bits, struct instruction *out)
{
    enum { NOP = 0, SIGN_WITH_KEY_A = 25, SIGN_WITH_KEY_B = 27, CALL_TARGET = 34 };
    if ((bits & 0xfffff01f) == 0xd503201f) {
        /* Signing the return address leaves it, for our purposes, as it was. */
        unsigned hint = field(bits, 5, 7);
        out->is_padding = hint == NOP;
        out->may_begin = hint == SIGN_WITH_KEY_A || hint == SIGN_WITH_KEY_B || hint == CALL_TARGET;
    } else if ((bits & 0xffe0001f) == 0xd4000001) { /* svc */
        clobber(out, 0);
    } else if (bits >> 24 == 0xd4) {
        out->flow = FLOW_TRAP;
    } else if (field(bits, 21, 1)) { /* mrs */
        clobber(out, field(bits, 0, 5));
    }
}

static void decode_branch(uint64_t address, uint32_t bits, struct instruction *out)
{
    int64_t distance;
    if (field(bits, 26, 5) == 0x05) {
        distance = signed_field(bits, 0, 26);
        out->flow = bits >> 31 ? FLOW_CALL : FLOW_JUMP;
    } else if (field(bits, 26, 5) == 0x0d || bits >> 24 == 0x54) { /* cbz, tbz and the like; b.cond */
        distance = signed_field(bits, 5, field(bits, 25, 1) ? 14 : 19);
        out->flow = FLOW_JUMP;
        out->conditional = true;
    } else {
        (bits >> 25 == 0x6b ? decode_register_branch : decode_system)(bits, out);
        return;
    }
    out->target = address + (uint64_t)(distance * 4);
}

static void move(struct instruction *out, unsigned reg, unsigned base, int32_t offset)
{
    instruction_add(out, EFFECT_MOVE, reg, base, offset);
    out->may_begin = reg == AARCH64_SP && base == AARCH64_SP && offset < 0;
}

static void decode_with_immediate(uint32_t bits, struct instruction *out)
{
    unsigned reg = field(bits, 0, 5), base = field(bits, 5, 5), group = field(bits, 23, 3);
    bool is_wide = bits >> 31;
    if (group == 2 && is_wide && !field(bits, 29, 1)) { /* add, sub */
        int32_t amount = (int32_t)(field(bits, 10, 12) << (field(bits, 22, 1) * 12));
        move(out, reg, base, field(bits, 30, 1) ? -amount : amount);
    } else if (group == 5 && field(bits, 29, 2) == 2 && field(bits, 21, 2) == 0 && reg != ZERO_REGISTER) {
        instruction_add(out, EFFECT_CONSTANT, reg, 0, (int32_t)field(bits, 5, 16)); /* movz */
    } else if (group == 4 && field(bits, 29, 2) != 3) {                             /* `and` may align sp. */
        out->clobbered = REGISTER_BIT(reg);
    } else {
        clobber(out, reg);
    }
}

static void decode_with_registers(uint32_t bits, struct instruction *out)
{
    unsigned reg = field(bits, 0, 5), first = field(bits, 5, 5), second = field(bits, 16, 5);
    if ((bits & 0xffe0ffe0) == 0xaa0003e0 && reg != ZERO_REGISTER) { /* mov */
        instruction_add(out, second == ZERO_REGISTER ? EFFECT_CONSTANT : EFFECT_MOVE, reg, second, 0);
    } else if ((bits & 0xffe0fc1f) == 0xeb20601f) { /* cmp sp, xN */
        instruction_add(out, EFFECT_COMPARE, first, second, 0);
    } else if ((bits & 0xbfe0fc00) == 0x8b206000 &&
               second != ZERO_REGISTER) { /* add or sub that may use sp */
        instruction_add(out, field(bits, 30, 1) ? EFFECT_SUBTRACT : EFFECT_ADD, reg, first, (int32_t)second);
    } else if ((bits & 0x3fe00000) == 0x0b200000) { /* The same, with an extended or shifted operand. */
        out->clobbered = REGISTER_BIT(reg);
    } else if ((bits & 0x1fe00000) != 0x1a400000 && (bits & 0xffffc01f) != 0xdac1001e) {
        clobber(out, reg); /* Not for ccmp, which has flags there, nor where lr is signed or checked. */
    }
}

/* One or two registers, to or from consecutive places. */
struct transfer {
    unsigned base, registers[2], count;
    int32_t offset, size;
    bool loads, is_vector, adjusts_before, adjusts_after;
};

static void add_transfer(const struct transfer *transfer, struct instruction *out)
{
    bool is_whole_word = transfer->size == 8 && !transfer->is_vector;
    for (unsigned n = 0; n < transfer->count; n++) {
        /* A load into the base goes last. */
        unsigned i = transfer->registers[0] == transfer->base ? transfer->count - 1 - n : n;
        unsigned reg = transfer->registers[i];
        int32_t offset = (transfer->adjusts_after ? 0 : transfer->offset) + (int32_t)i * transfer->size;
        if (is_whole_word && reg != ZERO_REGISTER)
            instruction_add(out, transfer->loads ? EFFECT_LOAD : EFFECT_STORE, reg, transfer->base, offset);
        else if (!transfer->loads)
            instruction_add(out, EFFECT_SPOIL, 0, transfer->base, offset & ~7);
        else if (!transfer->is_vector)
            clobber(out, reg);
    }
    if (transfer->adjusts_before || transfer->adjusts_after)
        move(out, transfer->base, transfer->base, transfer->offset);
}

static void decode_pair(uint32_t bits, struct transfer *transfer)
{
    transfer->count = 2;
    transfer->registers[1] = field(bits, 10, 5);
    transfer->loads = field(bits, 22, 1);
    transfer->size = 4 << (bits >> (transfer->is_vector ? 30 : 31));
    transfer->offset = signed_field(bits, 15, 7) * transfer->size;
    transfer->adjusts_after = field(bits, 23, 2) == 1;
    transfer->adjusts_before = field(bits, 23, 2) == 3;
}

static void decode_single(uint32_t bits, struct transfer *transfer)
{
    unsigned operation = field(bits, 22, 2);
    transfer->size = transfer->is_vector && operation >= 2 ? 16 : 1 << (bits >> 30);
    transfer->loads = transfer->is_vector ? operation & 1 : operation != 0;
    transfer->count = transfer->size == 8 && operation == 2 ? 0 : 1; /* Or it is a prefetch. */
    if (field(bits, 24, 1)) {
        transfer->offset = (int32_t)field(bits, 10, 12) * transfer->size;
    } else {
        transfer->offset = signed_field(bits, 12, 9);
        transfer->adjusts_after = field(bits, 10, 2) == 1;
        transfer->adjusts_before = field(bits, 10, 2) == 3;
    }
}

/* Accesses that play no part in a frame: exclusive, atomic, indexed by a register, or of several vectors. */
static void decode_other_access(uint32_t bits, struct instruction *out)
{
    if (field(bits, 26, 1)) {
        if (field(bits, 28, 2) == 0 && field(bits, 23, 1))
            out->clobbered = REGISTER_BIT(field(bits, 5, 5));
    } else if (field(bits, 24, 6) == 0x08) {
        clobber(out, field(bits, 16, 5));
        clobber(out, field(bits, 22, 1) ? field(bits, 0, 5) : ZERO_REGISTER);
        clobber(out, field(bits, 22, 1) ? field(bits, 10, 5) : ZERO_REGISTER);
    } else if ((bits & 0x3fe00c00) != 0x38200800) { /* All but a store. */
        clobber(out, field(bits, 0, 5));
    }
}

static void decode_access(uint32_t bits, struct instruction *out)
{
    struct transfer transfer = {
        .base = field(bits, 5, 5), .registers = {field(bits, 0, 5)}, .is_vector = field(bits, 26, 1)};
    if (field(bits, 28, 2) == 2)
        decode_pair(bits, &transfer);
    else if (field(bits, 28, 2) == 3 && (field(bits, 24, 1) || !field(bits, 21, 1)))
        decode_single(bits, &transfer);
    else
        decode_other_access(bits, out);
    add_transfer(&transfer, out);
}

static void decode_vector(uint32_t bits, struct instruction *out)
{
    bool is_conversion = (bits & 0x7f20fc00) == 0x1e200000;
    unsigned operation = field(bits, 16, 3);
    if ((is_conversion && operation != 2 && operation != 3 && operation != 7) ||
        (bits & 0xbfe0ec00) == 0x0e002c00) /* smov, umov */
        clobber(out, field(bits, 0, 5));
}

/* For a PLT entry (adrp x16, N; ldr x17, [x16, #N]; add x16, x16, #N; br x17), its GOT slot; or 0. */
static uint64_t find_linkage_slot(struct memory *code, uint64_t jump)
{
    uint32_t before[3];
    if (!memory_read(code, jump - sizeof before, before, sizeof before) ||
        (before[0] & 0x9f00001f) != 0x90000010 || (before[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    return aarch64_formed_address(jump - sizeof before, before[0]) + field(before[1], 10, 12) * 8;
}

/* A switch adds its table's entry, times 4, to an address just before it jumps. */
static bool follows_table_sum(struct memory *code, uint64_t jump, unsigned reg)
{
    uint32_t sum;
    return memory_read(code, jump - sizeof sum, &sum, sizeof sum) && sum >> 24 == 0x8b &&
           field(sum, 0, 5) == reg && field(sum, 10, 3) == 2;
}

static bool decode(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size, uint8_t context,
                   struct instruction *out)
{
    (void)context;
    uint32_t bits;
    if (size < sizeof bits || address % sizeof bits)
        return false;
    memcpy(&bits, bytes, sizeof bits);
    out->size = sizeof bits;
    unsigned group = field(bits, 25, 4);
    if (group >> 1 == 4)
        decode_with_immediate(bits, out);
    else if (group >> 1 == 5)
        decode_branch(address, bits, out);
    else if ((group & 5) == 4)
        decode_access(bits, out);
    else if ((group & 7) == 5)
        decode_with_registers(bits, out);
    else if ((group & 7) == 7)
        decode_vector(bits, out);
    else if ((bits & 0xffa0f800) == 0x04205000) /* SVE's addvl and addpl make frames of unknown size. */
        out->clobbered = REGISTER_BIT(field(bits, 0, 5));
    else
        return group == 2 || bits >> 31; /* The rest of SVE, and SME. */
    if (bits == 0xd61f0220)              /* br x17 */
        out->target = find_linkage_slot(code, address);
    if (out->flow == FLOW_INDIRECT_JUMP && follows_table_sum(code, address, field(bits, 5, 5)))
        out->flow = FLOW_SWITCH;
    return true;
}

const struct instruction_set aarch64_instructions = {
    .arch = &arch_aarch64,
    .frame_pointers = REGISTER_BIT(AARCH64_FP),
    .alignment = 4,
    .call_alignment = 16,
    .has_fixed_frames = true,
    .decode = decode,
};
