#include "arch/analysis/accessor.h"

#include "arch/aarch64/aarch64.h"
#include "base/reader.h"

/* adr and adrp. */
static void decode_address(uint64_t address, uint32_t bits, struct accessor_step *step)
{
    uint64_t distance = (uint64_t)sign_extend((bits >> 5 & 0x7ffff) << 2 | (bits >> 29 & 3), 21);
    step->kind = STEP_ADD;
    step->offset = bits >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
}

/* ldr, ldrh and ldrb, with an unsigned offset. */
static void decode_load(uint32_t bits, struct accessor_step *step)
{
    step->kind = STEP_LOAD;
    step->load_size = (uint8_t)(1 << (bits >> 30));
    step->base = bits >> 5 & 31;
    step->offset = (uint64_t)(bits >> 10 & 0xfff) * step->load_size;
}

static bool decode(struct memory *code, uint64_t address, struct accessor_step *step)
{
    uint32_t bits;
    struct instruction instruction = {0};
    if (!memory_read(code, address, &bits, sizeof bits) ||
        !aarch64_instructions.decode(code, address, (const uint8_t *)&bits, sizeof bits, 0, &instruction))
        return false;
    step->size = instruction.size;
    step->clobbered = instruction_written_registers(&instruction);
    const struct effect *effect = instruction.effects;
    if (instruction.flow == FLOW_RETURN) {
        step->kind = STEP_RETURN;
    } else if (instruction_is_call(&instruction)) {
        step->kind = STEP_CALL;
    } else if ((bits & 0x1f000000) == 0x10000000) {
        decode_address(address, bits, step);
    } else if ((bits & 0x3fc00000) == 0x39400000) {
        decode_load(bits, step);
    } else if ((bits & 0xffc00000) == 0xf9000000) { /* str, which has the form of ldr. */
        decode_load(bits, step);
        step->kind = STEP_STORE;
        step->stored = bits & 31;
    } else if (instruction.effect_count == 1 && effect->kind == EFFECT_MOVE && !instruction.clobbered) {
        step->kind = STEP_ADD;
        step->base = effect->base;
        step->offset = (uint64_t)(int64_t)effect->offset;
    }
    if (step->kind == STEP_ADD || step->kind == STEP_LOAD)
        step->target = bits & 31;
    return true;
}

const struct accessor_decoder accessor_aarch64 = {.argument = 0, .result = 0, .decode = decode};
