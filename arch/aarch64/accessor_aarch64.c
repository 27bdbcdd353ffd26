#include "arch/analysis/accessor.h"

#include "arch/analysis/disassembler.h"

static bool is_narrow(unsigned reg)
{
    return reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30;
}

static uint8_t dwarf_number(unsigned reg)
{
    if (is_narrow(reg))
        return (uint8_t)(reg - ARM64_REG_W0);
    if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
        return (uint8_t)(reg - ARM64_REG_X0);
    return reg == ARM64_REG_X29 ? 29 : reg == ARM64_REG_X30 ? 30 : 31;
}

static void decode_load(const cs_arm64 *detail, uint8_t size, struct accessor_step *step)
{
    const cs_arm64_op *source = &detail->operands[1];
    if (source->type != ARM64_OP_MEM || source->mem.index != ARM64_REG_INVALID || detail->writeback)
        return;
    step->kind = STEP_LOAD;
    step->load_size = size;
    step->base = dwarf_number(source->mem.base);
    step->offset = (uint64_t)(int64_t)source->mem.disp;
}

static void decode_add(const cs_arm64 *detail, struct accessor_step *step)
{
    const cs_arm64_op *addend = &detail->operands[2];
    if (detail->operands[1].type != ARM64_OP_REG || (detail->op_count == 3 && addend->type != ARM64_OP_IMM))
        return;
    step->kind = STEP_ADD;
    step->base = dwarf_number(detail->operands[1].reg);
    step->offset = detail->op_count == 3 ? (uint64_t)addend->imm << addend->shift.value : 0;
}

static bool decode(struct memory *code, uint64_t address, struct accessor_step *step)
{
    enum { LOAD_OR_STORE_MASK = 0x0a000000, LOAD_OR_STORE = 0x08000000, LOAD_BITS = 0x00c00000 };
    uint32_t word;
    if (!memory_read(code, address, &word, sizeof word))
        return false;
    step->size = sizeof word;
    const cs_insn *instruction =
        disassemble(CS_ARCH_ARM64, CS_MODE_ARM, address, (const uint8_t *)&word, sizeof word, NULL);
    if (!instruction)
        return true; /* Newer than capstone, as pointer authentication is. */
    const cs_arm64 *detail = &instruction->detail->arm64;
    bool stores = instruction->id == ARM64_INS_STP ||
                  ((word & LOAD_OR_STORE_MASK) == LOAD_OR_STORE && !(word & LOAD_BITS));
    if (detail->op_count && detail->operands[0].type == ARM64_OP_REG && !stores)
        step->target = dwarf_number(detail->operands[0].reg);
    switch (instruction->id) {
    case ARM64_INS_RET:
        step->kind = STEP_RETURN;
        break;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        step->kind = STEP_CALL;
        break;
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
        step->kind = STEP_ADD;
        step->offset = (uint64_t)detail->operands[1].imm;
        break;
    case ARM64_INS_ADD:
    case ARM64_INS_MOV:
        decode_add(detail, step);
        break;
    case ARM64_INS_LDR:
        decode_load(detail, is_narrow(detail->operands[0].reg) ? 4 : 8, step);
        break;
    case ARM64_INS_LDRH:
        decode_load(detail, 2, step);
        break;
    case ARM64_INS_LDRB:
        decode_load(detail, 1, step);
        break;
    case ARM64_INS_LDP:
        step->clobbered = REGISTER_BIT(dwarf_number(detail->operands[1].reg));
        break;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
    case ARM64_INS_CMP:
    case ARM64_INS_TST:
        step->target = ACCESSOR_NO_REGISTER;
        break;
    default:
        break;
    }
    return true;
}

const struct accessor_decoder accessor_aarch64 = {.argument = 0, .result = 0, .decode = decode};
