/* What 32-bit code has beyond the decoder of arch/x86_64: other register numbers, and its own idioms. */
#include <string.h>

#include "arch/x86/x86.h"
#include "arch/x86_64/x86_64.h"
#include "base/util.h"

enum {
    WORD = 4,
    PUSH_ALL = 0x60,
    POP_ALL = 0x61,
    INTERRUPT = 0xcd,
    INDIRECT = 0xff,
    CALL_THROUGH_ADDRESS = 0x15
};

uint8_t x86_renumber(unsigned wide_number)
{
    static const uint8_t numbers[REGISTER_COUNT] = {
        [X86_RAX] = I386_EAX, [X86_RDX] = I386_EDX, [X86_RCX] = I386_ECX,
        [X86_RBX] = I386_EBX, [X86_RSI] = I386_ESI, [X86_RDI] = I386_EDI,
        [X86_RBP] = I386_EBP, [X86_RSP] = I386_ESP, [X86_RETURN_ADDRESS] = I386_RETURN_ADDRESS};
    return numbers[wide_number % REGISTER_COUNT];
}

static void renumber_all(struct instruction *instruction)
{
    uint32_t wide_clobbered = instruction->clobbered;
    instruction->clobbered = 0;
    for (unsigned number = X86_RAX; number <= X86_RSP; number++)
        if (wide_clobbered & REGISTER_BIT(number))
            instruction->clobbered |= REGISTER_BIT(x86_renumber(number));
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct effect *effect = &instruction->effects[i];
        effect->reg = x86_renumber(effect->reg);
        effect->base = x86_renumber(effect->base);
        if (effect->kind == EFFECT_ADD || effect->kind == EFFECT_SUBTRACT)
            effect->offset = x86_renumber((unsigned)effect->offset);
    }
}

/* A call that only fetches pc comes anywhere, with sp unaligned and every other register kept. */
static void translate_call(struct memory *code, uint64_t next, struct instruction *instruction)
{
    unsigned number;
    if (instruction->target == next && x86_is_pc_pop(code, next)) {
        *instruction = (struct instruction){.size = instruction->size};
        instruction_add(instruction, EFFECT_SPOIL, 0, I386_ESP, -WORD);
        instruction_add(instruction, EFFECT_MOVE, I386_ESP, I386_ESP, -WORD);
    } else if (x86_is_pc_thunk(code, instruction->target, &number)) {
        *instruction = (struct instruction){
            .size = instruction->size, .clobbered = REGISTER_BIT(number), .may_begin = true};
    }
}

/* It restores no register, as an epilogue's pop would. */
static void translate_pc_pop(struct instruction *instruction)
{
    *instruction = (struct instruction){.size = 1, .clobbered = REGISTER_BIT(instruction->effects[0].reg)};
    instruction_add(instruction, EFFECT_MOVE, I386_ESP, I386_ESP, WORD);
}

/* A position-independent switch adds an entry and the offset table's address just before it jumps. */
static bool follows_table_sum(struct memory *code, uint64_t address)
{
    enum {
        ADD_TO = 0x01,
        ADD_FROM = 0x03,
        TWO_REGISTERS = 0xc0,
        INDEXED = 0x84,
        MODE_MASK = 0xc7,
        WORD_SCALE = 2
    };
    uint8_t before[7];
    return memory_read(code, address - sizeof before, before, sizeof before) &&
           (((before[5] == ADD_TO || before[5] == ADD_FROM) && before[6] >= TWO_REGISTERS) ||
            (before[0] == ADD_FROM && (before[1] & MODE_MASK) == INDEXED && before[2] >> 6 == WORD_SCALE));
}

static void translate_indirect_jump(struct memory *code, uint64_t address, struct instruction *instruction)
{
    enum { LONGEST_REGISTER_JUMP = 3 };
    if (instruction->size <= LONGEST_REGISTER_JUMP && follows_table_sum(code, address))
        instruction->flow = FLOW_SWITCH;
    else if (!x86_find_stub_slot(code, address, &instruction->target))
        instruction->target = 0;
}

/* Assemblers pad with `lea esi, [esi + 0]`, with or without an index, and with `mov esi, esi`. */
static bool does_nothing(const uint8_t *bytes, const struct instruction *instruction)
{
    static const char short_lea[] = "\x8d\x74\x26\0", long_lea[] = "\x8d\xb4\x26\0\0\0\0";
    if ((instruction->size == sizeof short_lea - 1 && memcmp(bytes, short_lea, instruction->size) == 0) ||
        (instruction->size == sizeof long_lea - 1 && memcmp(bytes, long_lea, instruction->size) == 0))
        return true;
    const struct effect *effect = instruction->effects;
    return instruction->flow == FLOW_NEXT && instruction->effect_count == 1 && effect->kind == EFFECT_MOVE &&
           effect->reg == effect->base && !effect->offset;
}

static void translate_all_registers(bool pushes, struct instruction *instruction)
{
    enum { SIZE = (I386_EDI + 1) * WORD };
    *instruction = (struct instruction){.size = 1, .may_begin = pushes};
    for (int number = I386_EAX; number <= I386_EDI; number++)
        if (number != I386_ESP)
            instruction_add(instruction, pushes ? EFFECT_STORE : EFFECT_LOAD, (unsigned)number, I386_ESP,
                            (pushes ? 0 : SIZE) - (number + 1) * WORD);
    instruction_add(instruction, EFFECT_MOVE, I386_ESP, I386_ESP, pushes ? -SIZE : SIZE);
}

static bool decode(struct memory *code, uint64_t address, const uint8_t *bytes, size_t size, uint8_t context,
                   struct instruction *instruction)
{
    (void)context;
    static const uint8_t endbr32[] = {0xf3, 0x0f, 0x1e, 0xfb},
                         enter_kernel[] = {0x65, 0xff, 0x15, 0x10, 0, 0, 0};
    if (!x86_64_decode(code, WORD, address, bytes, size, instruction))
        return false;
    renumber_all(instruction);
    instruction->target = (uint32_t)instruction->target;
    /* glibc's `call gs:[0x10]` is a system call, and keeps all that one does. */
    if (bytes[0] == INTERRUPT ||
        (instruction->size == sizeof enter_kernel && memcmp(bytes, enter_kernel, sizeof enter_kernel) == 0))
        *instruction = (struct instruction){.size = instruction->size, .clobbered = REGISTER_BIT(I386_EAX)};
    else if (instruction->flow == FLOW_CALL)
        translate_call(code, address + instruction->size, instruction);
    else if (instruction->flow == FLOW_INDIRECT_CALL && bytes[0] == INDIRECT &&
             bytes[1] == CALL_THROUGH_ADDRESS)
        memcpy(&instruction->target, bytes + 2, WORD);
    else if (instruction->flow == FLOW_INDIRECT_JUMP)
        translate_indirect_jump(code, address, instruction);
    else if (bytes[0] == PUSH_ALL || bytes[0] == POP_ALL)
        translate_all_registers(bytes[0] == PUSH_ALL, instruction);
    else if (instruction->size == 1 && instruction->effect_count && x86_is_pc_pop(code, address))
        translate_pc_pop(instruction);
    else if (does_nothing(bytes, instruction))
        *instruction = (struct instruction){.size = instruction->size, .is_padding = true};
    else if (instruction->size == sizeof endbr32 && memcmp(bytes, endbr32, sizeof endbr32) == 0)
        *instruction = (struct instruction){.size = instruction->size, .may_begin = true};
    return true;
}

const struct instruction_set x86_instructions = {
    .arch = &arch_x86,
    .frame_pointers = REGISTER_BIT(I386_EBP),
    .alignment = 1,
    .call_alignment = 16,
    .pushes_arguments = true,
    .decode = decode,
};
