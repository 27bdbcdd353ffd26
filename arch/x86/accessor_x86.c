#include "arch/x86/x86.h"
#include "arch/x86_64/x86_64.h"

enum { WORD = 4, POP = 0x58 };

static uint8_t renumber(uint8_t wide_number)
{
    return wide_number == ACCESSOR_NO_REGISTER ? wide_number : x86_renumber(wide_number);
}

/* Variables are counted from the function's own address, which a thunk or a pop puts in a register. */
static void decode_call(struct memory *code, uint64_t next, const struct instruction *instruction,
                        struct accessor_step *step)
{
    uint8_t pop;
    if (instruction->flow != FLOW_NEXT)
        return;
    *step = (struct accessor_step){.kind = STEP_ADD,
                                   .size = step->size,
                                   .base = ACCESSOR_NO_REGISTER,
                                   .target = ACCESSOR_NO_REGISTER,
                                   .offset = next};
    if (instruction->clobbered) {
        step->target = (uint8_t)__builtin_ctz(instruction->clobbered);
    } else if (memory_read(code, next, &pop, sizeof pop)) {
        step->target = pop - POP;
        step->size++;
    }
}

static bool decode(struct memory *code, uint64_t address, struct accessor_step *step)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size = code->read(code, address, bytes, sizeof bytes);
    struct instruction instruction = {0};
    if (!size || !x86_instructions.decode(code, address, bytes, size, 0, &instruction) ||
        !x86_64_decode_step(code, WORD, address, step))
        return false;
    step->target = renumber(step->target);
    step->base = renumber(step->base);
    step->stored = renumber(step->stored);
    const struct effect *last =
        &instruction.effects[instruction.effect_count - (instruction.effect_count > 0)];
    if (step->kind == STEP_CALL)
        decode_call(code, address + step->size, &instruction, step);
    else if (step->kind != STEP_RETURN && instruction.effect_count && last->kind == EFFECT_MOVE &&
             last->reg == I386_ESP)
        *step = (struct accessor_step){.kind = STEP_ADD,
                                       .size = step->size,
                                       .target = I386_ESP,
                                       .base = last->base,
                                       .offset = (uint64_t)(int64_t)last->offset,
                                       .clobbered = instruction_written_registers(&instruction)};
    return true;
}

const struct accessor_decoder accessor_x86 = {
    .argument = ACCESSOR_NO_REGISTER, .result = I386_EAX, .decode = decode};
