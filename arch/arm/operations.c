/* Turns what capstone says of an ARM or Thumb instruction into its effects on registers and the stack. */
#include "arch/arm/operations.h"

#include "arch/analysis/disassembler.h"

enum { NO_REGISTER = 0xff };

struct translation {
    const cs_arm *detail;
    struct operation *out;
    uint32_t described; /* Registers whose new value the effects give. */
};

static unsigned register_number(int reg)
{
    if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12)
        return (unsigned)(reg - ARM_REG_R0);
    return reg == ARM_REG_SP ? ARM_SP : reg == ARM_REG_LR ? ARM_LR : reg == ARM_REG_PC ? ARM_PC : NO_REGISTER;
}

/* The core register that an operand is, unshifted; or NO_REGISTER. */
static unsigned plain_register(const cs_arm *detail, unsigned index)
{
    const cs_arm_op *operand = &detail->operands[index];
    if (index >= detail->op_count || operand->type != ARM_OP_REG || operand->shift.type != ARM_SFT_INVALID)
        return NO_REGISTER;
    return register_number(operand->reg);
}

static void add_effect(struct translation *t, enum effect_kind kind, unsigned reg, unsigned base,
                       int32_t offset)
{
    if (reg == NO_REGISTER || base == NO_REGISTER || base == ARM_PC)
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

enum order { INCREMENT_AFTER, INCREMENT_BEFORE, DECREMENT_AFTER, DECREMENT_BEFORE };

/* A list of core or floating-point registers. Push and pop name no base. */
static void translate_list(struct translation *t, enum effect_kind kind, enum order order, bool names_base)
{
    const cs_arm *detail = t->detail;
    unsigned first = names_base, base = names_base ? plain_register(detail, 0) : ARM_SP;
    int reg = detail->operands[first].reg;
    int32_t size = (reg >= ARM_REG_D0 && reg <= ARM_REG_D31 ? 8 : 4) * (int32_t)(detail->op_count - first);
    int32_t lowest[] = {0, 4, 4 - size, -size};
    add_transfers(t, kind, first, detail->op_count, base, lowest[order]);
    if (!names_base || detail->writeback)
        add_effect(t, EFFECT_MOVE, base, base, order >= DECREMENT_AFTER ? -size : size);
}

/* One value, or two words. `kind` is EFFECT_SPOIL for a store of anything but whole core registers. */
static void translate_access(struct translation *t, enum effect_kind kind, unsigned count)
{
    const cs_arm *detail = t->detail;
    const cs_arm_op *place = &detail->operands[count], *step = place + 1;
    bool steps_after = detail->op_count > count + 1;
    if (detail->op_count <= count || place->type != ARM_OP_MEM || place->mem.index != ARM_REG_INVALID ||
        (steps_after && step->type != ARM_OP_IMM))
        return;
    unsigned base = register_number(place->mem.base);
    if (base == ARM_PC) {
        int reg = detail->operands[0].reg;
        t->out->instruction.literal_size = count == 2 || (reg >= ARM_REG_D0 && reg <= ARM_REG_D31) ? 8 : 4;
        t->out->literal_offset = place->mem.disp;
    } else if (kind == EFFECT_SPOIL) {
        add_effect(t, kind, 0, base, place->mem.disp & ~3);
    } else {
        add_transfers(t, kind, 0, count, base, place->mem.disp);
    }
    if (steps_after)
        add_effect(t, EFFECT_MOVE, base, base, step->subtracted && step->imm > 0 ? -step->imm : step->imm);
    else if (detail->writeback)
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
        add_effect(t, EFFECT_CONSTANT, plain_register(detail, 0), 0, inverts ? ~source->imm : source->imm);
    else if (detail->op_count == 2 && !inverts)
        add_effect(t, EFFECT_MOVE, plain_register(detail, 0), plain_register(detail, 1), 0);
    t->out->instruction.is_padding = !inverts && !detail->update_flags &&
                                     plain_register(detail, 0) < ARM_PC &&
                                     plain_register(detail, 0) == plain_register(detail, 1);
}

static void translate_data(struct translation *t, unsigned id)
{
    static const struct {
        uint16_t id;
        uint8_t kind, order;
        bool names_base;
    } lists[] = {
        {ARM_INS_PUSH, EFFECT_STORE, DECREMENT_BEFORE},
        {ARM_INS_VPUSH, EFFECT_STORE, DECREMENT_BEFORE},
        {ARM_INS_POP, EFFECT_LOAD, INCREMENT_AFTER},
        {ARM_INS_VPOP, EFFECT_LOAD, INCREMENT_AFTER},
        {ARM_INS_STM, EFFECT_STORE, INCREMENT_AFTER, true},
        {ARM_INS_STMIB, EFFECT_STORE, INCREMENT_BEFORE, true},
        {ARM_INS_STMDA, EFFECT_STORE, DECREMENT_AFTER, true},
        {ARM_INS_STMDB, EFFECT_STORE, DECREMENT_BEFORE, true},
        {ARM_INS_VSTMIA, EFFECT_STORE, INCREMENT_AFTER, true},
        {ARM_INS_VSTMDB, EFFECT_STORE, DECREMENT_BEFORE, true},
        {ARM_INS_LDM, EFFECT_LOAD, INCREMENT_AFTER, true},
        {ARM_INS_LDMIB, EFFECT_LOAD, INCREMENT_BEFORE, true},
        {ARM_INS_LDMDA, EFFECT_LOAD, DECREMENT_AFTER, true},
        {ARM_INS_LDMDB, EFFECT_LOAD, DECREMENT_BEFORE, true},
        {ARM_INS_VLDMIA, EFFECT_LOAD, INCREMENT_AFTER, true},
        {ARM_INS_VLDMDB, EFFECT_LOAD, DECREMENT_BEFORE, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        if (lists[i].id == id)
            translate_list(t, lists[i].kind, lists[i].order, lists[i].names_base);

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
static bool translate_branch(const cs_insn *source, struct operation *out)
{
    const cs_arm *detail = &source->detail->arm;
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

static uint32_t written_registers(csh handle, const cs_insn *source)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    uint32_t set = source->id == ARM_INS_SVC ? REGISTER_BIT(0) : 0;
    cs_regs_access(handle, source, read, &read_count, written, &written_count);
    for (unsigned i = 0; i < written_count; i++)
        if (register_number(written[i]) != NO_REGISTER)
            set |= REGISTER_BIT(register_number(written[i]));
    return set;
}

bool arm_disassemble_operation(uint32_t bits, size_t size, bool thumb, struct operation *out)
{
    csh handle;
    const cs_insn *source = disassemble(CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM, 0,
                                        (const uint8_t *)&bits, size, &handle);
    if (!source)
        return false;
    const cs_arm *detail = &source->detail->arm;
    *out =
        (struct operation){.instruction = {.size = (uint8_t)size, .is_padding = source->id == ARM_INS_NOP}};
    if (translate_branch(source, out))
        return true;

    struct translation translation = {.detail = detail, .out = out};
    translate_data(&translation, source->id);
    uint32_t unknown = written_registers(handle, source) & ~translation.described;
    if (unknown & REGISTER_BIT(ARM_PC))
        out->instruction.flow = FLOW_INDIRECT_JUMP;
    out->instruction.clobbered = unknown & ~REGISTER_BIT(ARM_PC);
    return true;
}
