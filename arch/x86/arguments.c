/*
 * Arguments are on the stack, but a function that is local to its file gets the first ones in registers: eax,
 * edx and ecx from gcc, and ecx and edx from clang. Its prologue tells, by moving them somewhere safe.
 */
#include "arch/analysis/code_buffer.h"
#include "arch/analysis/code_reader.h"
#include "arch/x86/x86.h"
#include "base/util.h"

enum { MAX_PROLOGUE_STEPS = 40, WORD = 4 };

/* The registers that are copied, stored or loaded through before they are written. */
static uint32_t find_inputs(struct memory *code, uint64_t address)
{
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    CLEANUP(code_reader_deinit)
    struct code_reader reader = code_reader_over(&x86_instructions, &buffer.memory);
    uint32_t inputs = 0, written = 0;
    for (unsigned step = 0; step < MAX_PROLOGUE_STEPS; step++) {
        const struct instruction *instruction = code_reader_at(&reader, address, 0);
        if (!instruction || !instruction_goes_on(instruction) || instruction_is_call(instruction))
            break;
        const struct effect *effect = instruction->effects;
        /* A push may only be making room. */
        if (instruction->effect_count == 1 &&
            (effect->kind == EFFECT_MOVE || effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE))
            inputs |= REGISTER_BIT(effect->kind == EFFECT_STORE ? effect->reg : effect->base) & ~written;
        written |= instruction_written_registers(instruction);
        address += instruction->size;
    }
    return inputs;
}

bool x86_read_argument(struct memory *code, struct memory *stack, const struct registers *registers,
                       unsigned index, uint64_t *value)
{
    static const uint8_t gcc[] = {I386_EAX, I386_EDX, I386_ECX}, clang[] = {I386_ECX, I386_EDX};
    uint32_t inputs = find_inputs(code, registers->pc);
    bool is_gcc = inputs & REGISTER_BIT(I386_EAX);
    unsigned in_registers = is_gcc                            ? ARRAY_SIZE(gcc)
                            : inputs & REGISTER_BIT(I386_ECX) ? ARRAY_SIZE(clang)
                                                              : 0;
    if (index >= in_registers)
        return memory_read_word(
            stack, registers->value[I386_ESP] + (uint64_t)(1 + index - in_registers) * WORD, WORD, value);
    *value = registers->value[(is_gcc ? gcc : clang)[index]];
    return true;
}
