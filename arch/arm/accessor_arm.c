#include "arch/analysis/accessor.h"

#include "arch/arm/disassembly.h"

/* A load from a literal pool gives a constant. */
static void decode_load(struct memory *code, const struct arm_disassembly *load, uint64_t pc, uint8_t size,
                        struct accessor_step *step)
{
    const cs_arm_op *source = &load->detail.operands[1];
    if (source->type != ARM_OP_MEM || source->mem.index != ARM_REG_INVALID || load->writes_back)
        return;
    uint64_t offset = (uint64_t)(int64_t)source->mem.disp;
    if (source->mem.base != ARM_REG_PC) {
        step->kind = STEP_LOAD;
        step->load_size = size;
        step->base = (uint8_t)arm_register_number(source->mem.base);
        step->offset = offset;
    } else if (memory_read_word(code, (pc & ~UINT64_C(3)) + offset, size, &step->offset)) {
        step->kind = STEP_ADD;
    }
}

/* Sums the operands after the first, or all of them for Thumb's short form of add. */
static void decode_add(const cs_arm *detail, bool adds, uint64_t pc, struct accessor_step *step)
{
    for (unsigned i = adds && detail->op_count == 2 ? 0 : 1; i < detail->op_count; i++) {
        const cs_arm_op *operand = &detail->operands[i];
        if (operand->type == ARM_OP_IMM)
            step->offset += (uint32_t)operand->imm;
        else if (operand->type == ARM_OP_REG && operand->reg == ARM_REG_PC)
            step->offset += pc;
        else if (operand->type == ARM_OP_REG && step->base == ACCESSOR_NO_REGISTER && !operand->shift.type)
            step->base = (uint8_t)arm_register_number(operand->reg);
        else
            return;
    }
    step->kind = STEP_ADD;
}

static bool decode(struct memory *code, uint64_t address, struct accessor_step *step)
{
    bool thumb = address & 1;
    address &= ~UINT64_C(1);
    uint8_t bytes[4];
    size_t size = code->read(code, address, bytes, sizeof bytes);
    struct arm_disassembly instruction;
    if (!arm_disassemble(thumb, bytes, size, &instruction))
        return false;
    step->size = instruction.size;
    step->clobbered = instruction.written;
    const cs_arm *detail = &instruction.detail;
    uint64_t pc = address + (thumb ? 4 : 8);
    switch (instruction.id) {
    case ARM_INS_BX:
    case ARM_INS_POP:
        step->kind = detail->cc == ARM_CC_AL ? STEP_RETURN : STEP_OTHER;
        return true;
    case ARM_INS_BL:
    case ARM_INS_BLX:
        step->kind = STEP_CALL;
        return true;
    case ARM_INS_ADD:
    case ARM_INS_ADDW:
    case ARM_INS_MOV:
        decode_add(detail, instruction.id != ARM_INS_MOV, pc, step);
        break;
    case ARM_INS_STR:
        decode_load(code, &instruction, pc, 4, step);
        step->kind = step->kind == STEP_LOAD ? STEP_STORE : STEP_OTHER;
        step->stored = (uint8_t)arm_register_number(detail->operands[0].reg);
        return true;
    case ARM_INS_LDR:
    case ARM_INS_LDRH:
    case ARM_INS_LDRB:
        decode_load(code, &instruction, pc,
                    instruction.id == ARM_INS_LDR    ? 4
                    : instruction.id == ARM_INS_LDRH ? 2
                                                     : 1,
                    step);
        break;
    default:
        return true;
    }
    step->target = (uint8_t)arm_register_number(detail->operands[0].reg);
    return true;
}

const struct accessor_decoder accessor_arm = {.argument = 0, .result = 0, .decode = decode};
