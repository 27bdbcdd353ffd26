/* Turns what capstone says of an ARM or Thumb instruction into its effects on registers and the stack. */
#include "arch/arm/operations.h"

#include "arch/arm/disassembly.h"
#include "arch/arm/register_list.h"

struct translation {
    const struct arm_disassembly *source;
    const cs_arm *detail;
    struct operation *out;
    uint32_t described; /* Registers whose new value the effects give. */
};

/* The core register that an operand is, unshifted; or ARM_NO_REGISTER. */
static unsigned plain_register(const cs_arm *detail, unsigned index)
{
    const cs_arm_op *operand = &detail->operands[index];
    if (index >= detail->op_count || operand->type != ARM_OP_REG || operand->shift.type != ARM_SFT_INVALID)
        return ARM_NO_REGISTER;
    return arm_register_number(operand->reg);
}

static void add_effect(struct translation *t, enum effect_kind kind, unsigned reg, unsigned base,
                       int32_t offset)
{
    if (reg == ARM_NO_REGISTER || base == ARM_NO_REGISTER || base == ARM_PC)
        return;
    if (kind == EFFECT_STORE && reg == ARM_PC) {
        kind = EFFECT_SPOIL;
    } else if (reg == ARM_PC) {
        bool returns = kind == EFFECT_LOAD ? base == ARM_SP || base == ARM_FP
                                           : kind == EFFECT_MOVE && base == ARM_LR && offset == 0;
        if (!returns)
            return;
        t->out->instruction.flow = FLOW_RETURN;
        t->described |= REGISTER_BIT(ARM_PC);
        reg = ARM_LR;
    }
    instruction_add(&t->out->instruction, kind, reg, base, offset);
    if (kind != EFFECT_STORE && kind != EFFECT_SPOIL && kind != EFFECT_COMPARE)
        t->described |= REGISTER_BIT(reg);
    if (kind == EFFECT_MOVE && reg == ARM_SP && base == ARM_SP && offset < 0)
        t->out->instruction.may_begin = true;
}

/* Moves the registers of operands `first` to `end` to or from consecutive words. */
static void add_transfers(struct translation *t, enum effect_kind kind, unsigned first, unsigned end,
                          unsigned base, int32_t offset)
{
    for (int is_base = 0; is_base <= 1; is_base++) /* A load into the base goes last. */
        for (unsigned i = first; i < end; i++)
            if ((plain_register(t->detail, i) == base) == is_base)
                add_effect(t, kind, plain_register(t->detail, i), base, offset + 4 * (int32_t)(i - first));
}

static void translate_list(const struct register_list *list, struct operation *out)
{
    struct translation t = {.out = out};
    for (int is_base = 0; is_base <= 1; is_base++) /* A load into the base goes last. */
        for (unsigned reg = 0, count = 0; reg <= ARM_PC; count += list->registers >> reg++ & 1)
            if (list->registers >> reg & 1 && (reg == list->base) == is_base)
                add_effect(&t, list->loads ? EFFECT_LOAD : EFFECT_STORE, reg, list->base,
                           list->lowest + 4 * (int32_t)count);
    if (list->step)
        add_effect(&t, EFFECT_MOVE, list->base, list->base, list->step);
    if (list->loads && list->registers & ~t.described & REGISTER_BIT(ARM_PC))
        out->instruction.flow = FLOW_INDIRECT_JUMP;
}

/* One value, or two words. `kind` is EFFECT_SPOIL for a store of anything but whole core registers. */
static void translate_access(struct translation *t, enum effect_kind kind, unsigned count)
{
    const cs_arm *detail = t->detail;
    const cs_arm_op *place = &detail->operands[count];
    if (detail->op_count <= count || place->type != ARM_OP_MEM || place->mem.index != ARM_REG_INVALID)
        return;
    int32_t offset = t->source->steps_after ? 0 : place->mem.disp;
    unsigned base = arm_register_number(place->mem.base);
    if (base == ARM_PC) {
        int reg = detail->operands[0].reg;
        t->out->instruction.literal_size = count == 2 || (reg >= ARM_REG_D0 && reg <= ARM_REG_D31) ? 8 : 4;
        t->out->literal_offset = offset;
    } else if (kind == EFFECT_SPOIL) {
        add_effect(t, kind, 0, base, offset & ~3);
    } else {
        add_transfers(t, kind, 0, count, base, offset);
    }
    if (t->source->writes_back)
        add_effect(t, EFFECT_MOVE, base, base, place->mem.disp);
}

static void translate_sum(struct translation *t, bool subtracts)
{
    const cs_arm *detail = t->detail;
    if (detail->op_count != 2 && detail->op_count != 3)
        return;
    unsigned last = detail->op_count - 1u, reg = plain_register(detail, 0);
    unsigned base = plain_register(detail, last - 1), other = plain_register(detail, last);
    if (detail->operands[last].type == ARM_OP_IMM) {
        uint32_t amount = (uint32_t)detail->operands[last].imm;
        add_effect(t, EFFECT_MOVE, reg, base, (int32_t)(subtracts ? -amount : amount));
    } else if (other < ARM_PC) {
        add_effect(t, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, reg, base, (int32_t)other);
    }
}

static void translate_move(struct translation *t, bool inverts)
{
    const cs_arm *detail = t->detail;
    const cs_arm_op *source = &detail->operands[1];
    if (detail->op_count == 2 && source->type == ARM_OP_IMM)
        add_effect(t, EFFECT_CONSTANT, plain_register(detail, 0), 0,
                   (int32_t)(inverts ? ~source->imm : source->imm));
    else if (detail->op_count == 2 && !inverts)
        add_effect(t, EFFECT_MOVE, plain_register(detail, 0), plain_register(detail, 1), 0);
    t->out->instruction.is_padding = !inverts && !detail->update_flags &&
                                     plain_register(detail, 0) < ARM_PC &&
                                     plain_register(detail, 0) == plain_register(detail, 1);
}

static void translate_data(struct translation *t, unsigned id)
{
    if (id == ARM_INS_LDR || id == ARM_INS_VLDR || id == ARM_INS_LDRD)
        translate_access(t, EFFECT_LOAD, id == ARM_INS_LDRD ? 2 : 1);
    else if (id == ARM_INS_STR || id == ARM_INS_STRD)
        translate_access(t, EFFECT_STORE, id == ARM_INS_STRD ? 2 : 1);
    else if (id == ARM_INS_STRB || id == ARM_INS_STRH || id == ARM_INS_VSTR)
        translate_access(t, EFFECT_SPOIL, 1);
    else if (id == ARM_INS_ADD || id == ARM_INS_ADDW || id == ARM_INS_SUB || id == ARM_INS_SUBW)
        translate_sum(t, id == ARM_INS_SUB || id == ARM_INS_SUBW);
    else if (id == ARM_INS_MOV || id == ARM_INS_MOVW || id == ARM_INS_MVN)
        translate_move(t, id == ARM_INS_MVN);
    else if (id == ARM_INS_CMP)
        add_effect(t, EFFECT_COMPARE, plain_register(t->detail, 0), plain_register(t->detail, 1), 0);
}

/* False where the instruction is no branch, though it may still write to pc. */
static bool translate_branch(const struct arm_disassembly *source, struct operation *out)
{
    const cs_arm *detail = &source->detail;
    struct instruction *instruction = &out->instruction;
    switch (source->id) {
    case ARM_INS_BLX:
        instruction->flow = FLOW_INDIRECT_CALL;
        return true;
    case ARM_INS_BX:
        instruction->flow = plain_register(detail, 0) == ARM_LR ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
        return true;
    case ARM_INS_TBB:
    case ARM_INS_TBH:
        instruction->flow = FLOW_SWITCH;
        return true;
    case ARM_INS_UDF:
    case ARM_INS_TRAP:
    case ARM_INS_BKPT:
        instruction->flow = FLOW_TRAP;
        return true;
    default:
        return false;
    }
}

static bool is_nop(uint32_t bits, bool thumb)
{
    return thumb ? bits == 0xbf00 || bits == 0x8000f3af : bits == 0xe320f000;
}

/* Capstone has svc overwrite lr, and before version 6 misses what mrc and NEON's transfers write. */
static uint32_t written_registers(const struct arm_disassembly *source, uint32_t bits, bool thumb)
{
    uint32_t word = thumb ? bits << 16 | bits >> 16 : bits;
    if (source->id == ARM_INS_SVC)
        return REGISTER_BIT(0);
    if (source->id == ARM_INS_MRC)
        return REGISTER_BIT(word >> 12 & 0xf) & ~REGISTER_BIT(ARM_PC);
    if ((word & 0xff100000) == (thumb ? 0xf9000000 : 0xf4000000))
        return (word & 0xf) == ARM_PC ? 0 : REGISTER_BIT(word >> 16 & 0xf);
    return source->written;
}

bool arm_disassemble_operation(uint32_t bits, size_t size, bool thumb, struct operation *out)
{
    *out = (struct operation){.instruction = {.size = (uint8_t)size, .is_padding = is_nop(bits, thumb)}};
    struct register_list list;
    if (arm_decode_register_list(bits, size, thumb, &list)) {
        translate_list(&list, out);
        return true;
    }
    struct arm_disassembly source;
    if (!arm_disassemble(thumb, (const uint8_t *)&bits, size, &source))
        return false;
    if (translate_branch(&source, out))
        return true;

    struct translation translation = {.source = &source, .detail = &source.detail, .out = out};
    translate_data(&translation, source.id);
    uint32_t unknown = written_registers(&source, bits, thumb) & ~translation.described;
    if (unknown & REGISTER_BIT(ARM_PC))
        out->instruction.flow = FLOW_INDIRECT_JUMP;
    out->instruction.clobbered = unknown & ~REGISTER_BIT(ARM_PC);
    return true;
}
