#include "arch/arm/disassembly.h"

#include "arch/arm/arm.h"

unsigned arm_register_number(int reg)
{
    if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12)
        return (unsigned)(reg - ARM_REG_R0);
    return reg == ARM_REG_SP   ? ARM_SP
           : reg == ARM_REG_LR ? ARM_LR
           : reg == ARM_REG_PC ? ARM_PC
                               : ARM_NO_REGISTER;
}

#if CS_API_MAJOR >= 6
static void read_version(const cs_insn *source, struct arm_disassembly *out)
{
    /* Version 6 names the instruction that an alias stands for, but lists the alias's operands. */
    out->id = source->is_alias ? (unsigned)source->alias_id : source->id;
    out->writes_back = source->detail->writeback;
    out->steps_after = out->detail.post_index;
}
#else
static void read_version(const cs_insn *source, struct arm_disassembly *out)
{
    out->id = source->id;
    out->writes_back = out->detail.writeback;
}
#endif

/* Before version 6, what is added to the base after an access is an operand of its own. */
static void settle_displacement(struct arm_disassembly *out)
{
    cs_arm *detail = &out->detail;
    for (unsigned i = 0; i < detail->op_count; i++) {
        cs_arm_op *place = &detail->operands[i];
        if (place->type != ARM_OP_MEM)
            continue;
        if (i + 1 < detail->op_count) {
            const cs_arm_op *step = place + 1;
            place->mem.index = step->type == ARM_OP_REG ? step->reg : ARM_REG_INVALID;
            place->mem.disp = step->type == ARM_OP_IMM ? (int32_t)step->imm : 0;
            place->subtracted = step->subtracted;
            detail->op_count = (uint8_t)(i + 1);
            out->steps_after = true;
        }
        if (place->subtracted && place->mem.disp > 0)
            place->mem.disp = -place->mem.disp;
        out->writes_back |= out->steps_after;
    }
}

bool arm_disassemble(bool thumb, const uint8_t *bytes, size_t size, struct arm_disassembly *out)
{
    csh handle;
    const cs_insn *source =
        disassemble(CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM, 0, bytes, size, &handle);
    if (!source)
        return false;
    *out = (struct arm_disassembly){.size = (uint8_t)source->size, .detail = source->detail->arm};
    read_version(source, out);
#if CS_API_MAJOR >= 5
    if (out->id == ARM_INS_MOVS)
        out->id = ARM_INS_MOV;
#endif
    settle_displacement(out);

    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(handle, source, read, &read_count, written, &written_count);
    for (unsigned i = 0; i < written_count; i++)
        if (arm_register_number(written[i]) != ARM_NO_REGISTER)
            out->written |= REGISTER_BIT(arm_register_number(written[i]));
    return true;
}
