/* Translates x86 instructions for code analysis. `word` is the size of a register: 8, or 4 in 32-bit code. */
#include <string.h>

#include "arch/analysis/disassembler.h"
#include "arch/x86_64/x86_64.h"

#include "base/util.h"

enum { NO_REGISTER = -1 };

/* The DWARF number of the register that this is, or is a part of. */
static int register_number(unsigned name)
{
#define LEGACY(number, low, word) \
    [X86_REG_##low] = (number) + 1, [X86_REG_##word] = (number) + 1, [X86_REG_E##word] = (number) + 1, \
    [X86_REG_R##word] = (number) + 1
#define NUMBERED(n) \
    [X86_REG_R##n] = (n) + 1, [X86_REG_R##n##D] = (n) + 1, [X86_REG_R##n##W] = (n) + 1, \
    [X86_REG_R##n##B] = (n) + 1
    /* clang-format off */
    static const uint8_t numbers[X86_REG_ENDING] = {
        LEGACY(X86_RAX, AL, AX), LEGACY(X86_RDX, DL, DX), LEGACY(X86_RCX, CL, CX), LEGACY(X86_RBX, BL, BX),
        LEGACY(X86_RSI, SIL, SI), LEGACY(X86_RDI, DIL, DI), LEGACY(X86_RBP, BPL, BP), LEGACY(X86_RSP, SPL, SP),
        [X86_REG_AH] = X86_RAX + 1, [X86_REG_DH] = X86_RDX + 1,
        [X86_REG_CH] = X86_RCX + 1, [X86_REG_BH] = X86_RBX + 1,
        NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11),
        NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
    };
    /* clang-format on */
    return name < ARRAY_SIZE(numbers) ? numbers[name] - 1 : NO_REGISTER;
}

static int whole_register(const cs_x86_op *operand, int word)
{
    return operand->type == X86_OP_REG && operand->size == word ? register_number(operand->reg) : NO_REGISTER;
}

/* The register of an operand [register + displacement]. */
static int base_register(const cs_x86 *x86, const cs_x86_op *operand, int word)
{
    bool is_simple = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                     operand->mem.segment == X86_REG_INVALID && x86->addr_size == word;
    return is_simple ? register_number(operand->mem.base) : NO_REGISTER;
}

static void push(struct instruction *instruction, int source, int word)
{
    if (source == NO_REGISTER)
        instruction_add(instruction, EFFECT_SPOIL, 0, X86_RSP, -word);
    else
        instruction_add(instruction, EFFECT_STORE, source, X86_RSP, -word);
    instruction_add(instruction, EFFECT_MOVE, X86_RSP, X86_RSP, -word);
    instruction->may_begin = true;
}

static void pop(struct instruction *instruction, int destination, int word)
{
    if (destination != NO_REGISTER)
        instruction_add(instruction, EFFECT_LOAD, destination, X86_RSP, 0);
    if (destination != X86_RSP)
        instruction_add(instruction, EFFECT_MOVE, X86_RSP, X86_RSP, word);
}

static bool translate_move(const cs_x86 *x86, int word, struct instruction *instruction)
{
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    int destination = whole_register(to, word), source = whole_register(from, word);
    if (destination != NO_REGISTER && source != NO_REGISTER)
        instruction_add(instruction, EFFECT_MOVE, destination, source, 0);
    else if (destination != NO_REGISTER && base_register(x86, from, word) != NO_REGISTER)
        instruction_add(instruction, EFFECT_LOAD, destination, base_register(x86, from, word),
                        from->mem.disp);
    else if (source != NO_REGISTER && base_register(x86, to, word) != NO_REGISTER)
        instruction_add(instruction, EFFECT_STORE, source, base_register(x86, to, word), to->mem.disp);
    else if (to->type == X86_OP_REG && to->size >= 4 && register_number(to->reg) != NO_REGISTER &&
             from->type == X86_OP_IMM && from->imm == (int32_t)from->imm &&
             (from->imm >= 0 || to->size == word))
        instruction_add(instruction, EFFECT_CONSTANT, register_number(to->reg), 0, from->imm);
    else
        return false;
    return true;
}

/* LLVM's probes for a large frame: mov eax, SIZE; call PROBE; sub rsp, rax. */
static bool find_probed_size(struct memory *code, uint64_t address, int32_t *size)
{
    uint8_t before[10];
    if (!memory_read(code, address - sizeof before, before, sizeof before) || before[0] != 0xb8 ||
        before[5] != 0xe8)
        return false;
    memcpy(size, before + 1, sizeof *size);
    return *size > 0;
}

static bool translate_sum(struct memory *code, const cs_insn *insn, int word, struct instruction *instruction)
{
    const cs_x86_op *amount = &insn->detail->x86.operands[1];
    int destination = whole_register(&insn->detail->x86.operands[0], word),
        source = whole_register(amount, word);
    bool adds = insn->id == X86_INS_ADD;
    int32_t size;
    if (destination == NO_REGISTER)
        return false;
    if (amount->type == X86_OP_IMM && (int32_t)amount->imm != INT32_MIN) {
        size = adds ? (int32_t)amount->imm : -(int32_t)amount->imm;
        instruction_add(instruction, EFFECT_MOVE, destination, destination, size);
        instruction->may_begin = destination == X86_RSP && size < 0;
    } else if (!adds && destination == X86_RSP && source == X86_RAX &&
               find_probed_size(code, insn->address, &size)) {
        instruction_add(instruction, EFFECT_MOVE, X86_RSP, X86_RSP, -size);
    } else if (source != NO_REGISTER) {
        instruction_add(instruction, adds ? EFFECT_ADD : EFFECT_SUBTRACT, destination, destination, source);
    } else {
        return false;
    }
    return true;
}

/* A position-independent switch adds the table's address to an entry just before it jumps. */
static bool follows_table_sum(struct memory *code, uint64_t address)
{
    uint8_t before[3];
    return memory_read(code, address - sizeof before, before, sizeof before) && (before[0] & 0xf8) == 0x48 &&
           (before[1] == 0x01 || before[1] == 0x03) && before[2] >= 0xc0;
}

static void translate_branch(struct memory *code, const cs_insn *insn, int word,
                             struct instruction *instruction)
{
    const cs_x86_op *operand = &insn->detail->x86.operands[0];
    bool is_call = insn->id == X86_INS_CALL;
    if (operand->type == X86_OP_IMM) {
        instruction->flow = is_call ? FLOW_CALL : FLOW_JUMP;
        instruction->target = (uint64_t)operand->imm;
        instruction->conditional = !is_call && insn->id != X86_INS_JMP;
        return;
    }
    instruction->flow = is_call ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
        instruction->target = insn->address + insn->size + (uint64_t)operand->mem.disp;
    else if (!is_call && word == 8 && operand->type == X86_OP_REG && follows_table_sum(code, insn->address))
        instruction->flow = FLOW_SWITCH;
}

static void translate_other(csh handle, const cs_insn *insn, int word, struct instruction *instruction)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    if (cs_regs_access(handle, insn, read, &read_count, written, &written_count) != CS_ERR_OK)
        instruction->clobbered = ~REGISTER_BIT(X86_RSP);
    for (unsigned i = 0; i < written_count; i++)
        if (register_number(written[i]) != NO_REGISTER)
            instruction->clobbered |= REGISTER_BIT(register_number(written[i]));
    const cs_x86 *x86 = &insn->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    if (x86->op_count && first->access == CS_AC_WRITE && base_register(x86, first, word) != NO_REGISTER)
        instruction_add(instruction, EFFECT_SPOIL, 0, base_register(x86, first, word), first->mem.disp);
}

/*
 * V8 drops a varying number of arguments as it returns: pop R; lea rsp, [rsp + N * 8]; push R; ret. As with
 * `ret N`, a rule for the frame can leave that out.
 */
static bool drops_arguments(struct memory *code, const cs_insn *insn)
{
    enum { HIGH_REGISTER = 0x41, PUSH = 0x50, REGISTER_MASK = 7, RET = 0xc3 };
    const x86_op_mem *sum = &insn->detail->x86.operands[1].mem;
    uint8_t after[3];
    if (sum->base != X86_REG_RSP || sum->index == X86_REG_INVALID ||
        !memory_read(code, insn->address + insn->size, after, sizeof after))
        return false;
    const uint8_t *push = after + (after[0] == HIGH_REGISTER);
    return (push[0] & ~REGISTER_MASK) == PUSH && push[1] == RET;
}

/* False where the instruction only overwrites what capstone says that it does. */
static bool translate(struct memory *code, const cs_insn *insn, int word, struct instruction *instruction)
{
    const cs_x86 *x86 = &insn->detail->x86;
    int first = x86->op_count > 0 ? whole_register(&x86->operands[0], word) : NO_REGISTER;
    int second = x86->op_count > 1 ? whole_register(&x86->operands[1], word) : NO_REGISTER;
    switch (insn->id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFD:
    case X86_INS_PUSHFQ:
        push(instruction, first, word);
        return true;
    case X86_INS_LEAVE:
        instruction_add(instruction, EFFECT_MOVE, X86_RSP, X86_RBP, 0);
        pop(instruction, X86_RBP, word);
        return true;
    case X86_INS_POP:
    case X86_INS_POPFD:
    case X86_INS_POPFQ:
        pop(instruction, first, word);
        return true;
    case X86_INS_RET:
        pop(instruction, X86_RETURN_ADDRESS, word);
        instruction->flow = FLOW_RETURN;
        instruction->popped_arguments = x86->op_count ? (uint16_t)x86->operands[0].imm : 0;
        return true;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        return translate_move(x86, word, instruction);
    case X86_INS_LEA:
        if (first == X86_RSP && drops_arguments(code, insn))
            return true;
        if (first == NO_REGISTER || base_register(x86, &x86->operands[1], word) == NO_REGISTER)
            return false;
        instruction_add(instruction, EFFECT_MOVE, first, base_register(x86, &x86->operands[1], word),
                        x86->operands[1].mem.disp);
        return true;
    case X86_INS_ADD:
    case X86_INS_SUB:
        return translate_sum(code, insn, word, instruction);
    case X86_INS_CMP:
        if (first != NO_REGISTER && second != NO_REGISTER)
            instruction_add(instruction, EFFECT_COMPARE, first, second, 0);
        return true;
    case X86_INS_TEST:
        return true;
    case X86_INS_NOP:
        instruction->is_padding = true;
        return true;
    case X86_INS_ENDBR64:
        instruction->may_begin = true;
        return true;
    case X86_INS_SYSCALL:
        instruction->clobbered = REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RCX) | REGISTER_BIT(X86_R11);
        return true;
    case X86_INS_ENTER:
        instruction->clobbered = REGISTER_BIT(X86_RSP) | REGISTER_BIT(X86_RBP);
        return true;
    case X86_INS_INT3:
    case X86_INS_HLT:
    case X86_INS_UD0:
    case X86_INS_UD2:
#if CS_API_MAJOR >= 5
    case X86_INS_UD1:
#else
    case X86_INS_UD2B:
#endif
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETD:
    case X86_INS_IRETQ:
        instruction->flow = FLOW_TRAP;
        return true;
    default:
        return false;
    }
}

static bool is_branch(csh handle, const cs_insn *insn)
{
    return insn->detail->x86.op_count == 1 && insn->id != X86_INS_LJMP &&
           (insn->id == X86_INS_CALL || cs_insn_group(handle, insn, CS_GRP_JUMP) ||
            cs_insn_group(handle, insn, CS_GRP_BRANCH_RELATIVE));
}

bool x86_64_decode(struct memory *code, int word, uint64_t address, const uint8_t *bytes, size_t size,
                   struct instruction *instruction)
{
    if (size >= 2 && !bytes[0] && !bytes[1])
        return false; /* Zeros fill the space between a JIT's methods. */
    csh handle;
    const cs_insn *insn = NULL;
    if (bytes[0] != X86_EVEX_PREFIX) /* Capstone 4 gets the size of some of these wrong. */
        insn = disassemble(CS_ARCH_X86, word == 8 ? CS_MODE_64 : CS_MODE_32, address, bytes, size, &handle);
    if (!insn)
        return x86_64_decode_recent(bytes, size, instruction);
    instruction->size = (uint8_t)insn->size;
    if (is_branch(handle, insn))
        translate_branch(code, insn, word, instruction);
    else if (!translate(code, insn, word, instruction))
        translate_other(handle, insn, word, instruction);
    return true;
}

static bool decode(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size, uint8_t context,
                   struct instruction *instruction)
{
    (void)context;
    return x86_64_decode(code, 8, address, bytes, size, instruction);
}

const struct instruction_set x86_64_instructions = {
    .arch = &arch_x86_64,
    .frame_pointers = REGISTER_BIT(X86_RBP),
    .alignment = 1,
    .call_alignment = 16,
    .decode = decode,
};
