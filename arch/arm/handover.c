/* Code that is on its way into another frame, as longjmp is, or the delivery of an exception. */
#include "arch/arm/arm.h"

#include "arch/analysis/code_buffer.h"
#include "arch/analysis/code_reader.h"
#include "arch/arm/register_list.h"
#include "base/util.h"

enum { REACH = 128 };

/*
 * The entry points of libgcc's unwinder (UNWIND_WRAPPER in libunwind.S) push all registers, and the unwinder
 * then turns that copy into the registers of one caller after another. After their call comes:
 * ldr lr, [sp, #64]; add sp, #72; bx lr
 */
static bool is_in_unwind_wrapper(struct memory *code, uint64_t return_address)
{
    uint64_t bits;
    return memory_read_word(code, arm_place(return_address), 8, &bits) &&
           bits == (arm_is_thumb(return_address) ? 0x4770b012e040f8dd : 0xe28dd048e59de040);
}

/* The address of a load of r4 to r11 from elsewhere than the stack, near pc; or 0. */
static uint64_t find_context_load(struct memory *code, uint64_t pc)
{
    bool thumb = arm_is_thumb(pc);
    for (uint64_t address = pc - REACH; address < pc + REACH; address += thumb ? 2 : 4) {
        uint32_t bits;
        struct register_list list;
        if (memory_read(code, arm_place(address), &bits, sizeof bits) &&
            (bits >> (thumb ? 9 : 25) & 0x7f) == 0x74 &&
            arm_decode_register_list(bits, sizeof bits, thumb, &list) && list.loads && list.base != ARM_SP &&
            (list.registers & ARM_CALLEE_SAVED) == ARM_CALLEE_SAVED)
            return address;
    }
    return 0;
}

/* Whether the run of code around both addresses replaces sp, and neither saves nor restores on the stack. */
static bool switches_stack(struct code_reader *reader, uint64_t low, uint64_t high)
{
    bool sets_sp = false, has_frame = false;
    uint8_t context = 0;
    for (uint64_t address = low - REACH; address < high + REACH;) {
        const struct instruction *instruction = code_reader_at(reader, address, context);
        address += instruction ? instruction->size : arm_is_thumb(address) ? 2 : 4;
        context = instruction ? instruction->next_context : 0;
        for (unsigned i = 0; instruction && i < instruction->effect_count; i++) {
            const struct effect *effect = &instruction->effects[i];
            sets_sp |= effect->reg == ARM_SP && (effect->kind == EFFECT_LOAD || effect->base != ARM_SP);
            has_frame |= effect->base == ARM_SP && effect->reg == ARM_FP;
        }
        if (!instruction || (instruction_goes_on(instruction) && !instruction_is_call(instruction)))
            continue;
        if (address > low)
            return address > high && sets_sp && !has_frame && !instruction_is_call(instruction);
        sets_sp = has_frame = false;
    }
    return false;
}

enum handover arm_find_handover(struct memory *code, uint64_t pc, bool in_call)
{
    if (in_call)
        return is_in_unwind_wrapper(code, pc) ? HANDOVER_REWRITES_PUSHED_REGISTERS : HANDOVER_NONE;
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    if (arm_frame_depends_on_flags(&buffer.memory, pc))
        return HANDOVER_UNDER_WAY;
    uint64_t load = find_context_load(&buffer.memory, pc);
    CLEANUP(code_reader_deinit)
    struct code_reader reader = code_reader_over(&arm_instructions, &buffer.memory);
    return load && switches_stack(&reader, MIN(load, pc), MAX(load, pc)) ? HANDOVER_UNDER_WAY : HANDOVER_NONE;
}
