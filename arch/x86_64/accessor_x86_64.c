#include "arch/analysis/accessor.h"

#include "arch/analysis/disassembler.h"
#include "arch/x86_64/x86_64.h"
#include "base/util.h"

static uint8_t dwarf_number(unsigned reg)
{
    static const uint16_t names[][2] = {
        {X86_REG_RAX, X86_REG_EAX},  {X86_REG_RDX, X86_REG_EDX},  {X86_REG_RCX, X86_REG_ECX},
        {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},
        {X86_REG_RBP, X86_REG_EBP},  {X86_REG_RSP, X86_REG_ESP},  {X86_REG_R8, X86_REG_R8D},
        {X86_REG_R9, X86_REG_R9D},   {X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
        {X86_REG_R12, X86_REG_R12D}, {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D},
        {X86_REG_R15, X86_REG_R15D}};
    for (size_t number = 0; number < ARRAY_SIZE(names); number++)
        if (names[number][0] == reg || names[number][1] == reg)
            return (uint8_t)number;
    return ACCESSOR_NO_REGISTER;
}

static bool decode_address(const cs_insn *instruction, const x86_op_mem *memory, struct accessor_step *step)
{
    if (memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
        return false;
    step->offset = (uint64_t)memory->disp;
    if (memory->base == X86_REG_RIP)
        step->offset += instruction->address + instruction->size;
    else if (memory->base != X86_REG_INVALID)
        return (step->base = dwarf_number(memory->base)) != ACCESSOR_NO_REGISTER;
    return true;
}

static void decode_move(const cs_insn *instruction, int word, struct accessor_step *step)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    const cs_x86_op *target = &instruction->detail->x86.operands[0];
    if (target->type == X86_OP_MEM) {
        if (source->type != X86_OP_REG || source->size != word ||
            !decode_address(instruction, &target->mem, step))
            return;
        step->kind = STEP_STORE;
        step->stored = dwarf_number(source->reg);
    } else if (source->type == X86_OP_MEM && decode_address(instruction, &source->mem, step)) {
        step->kind = instruction->id == X86_INS_LEA ? STEP_ADD : STEP_LOAD;
        step->load_size = source->size;
    } else if (source->type == X86_OP_REG && source->size == word) {
        step->base = dwarf_number(source->reg);
        step->kind = step->base == ACCESSOR_NO_REGISTER ? STEP_OTHER : STEP_ADD;
    }
}

bool x86_64_decode_step(struct memory *code, int word, uint64_t address, struct accessor_step *step)
{
    uint8_t bytes[15];
    size_t size = code->read(code, address, bytes, sizeof bytes);
    const cs_insn *instruction =
        disassemble(CS_ARCH_X86, word == 8 ? CS_MODE_64 : CS_MODE_32, address, bytes, size, NULL);
    if (!instruction)
        return false;
    step->size = (uint8_t)instruction->size;
    const cs_x86 *detail = &instruction->detail->x86;
    if (detail->op_count && detail->operands[0].type == X86_OP_REG &&
        (detail->operands[0].access & CS_AC_WRITE) && instruction->id != X86_INS_TEST)
        step->target = dwarf_number(detail->operands[0].reg);
    switch (instruction->id) {
    case X86_INS_RET:
        step->kind = STEP_RETURN;
        break;
    case X86_INS_CALL:
        step->kind = STEP_CALL;
        break;
    case X86_INS_ADD:
        if (step->target != ACCESSOR_NO_REGISTER && detail->operands[1].type == X86_OP_IMM) {
            step->kind = STEP_ADD;
            step->base = step->target;
            step->offset = (uint64_t)detail->operands[1].imm;
        }
        break;
    case X86_INS_MOV:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
        decode_move(instruction, word, step);
        break;
    default:
        break;
    }
    return true;
}

static bool decode(struct memory *code, uint64_t address, struct accessor_step *step)
{
    return x86_64_decode_step(code, 8, address, step);
}

const struct accessor_decoder accessor_x86_64 = {.argument = 5, .result = 0, .decode = decode};
