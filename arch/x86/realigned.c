/*
 * gcc's main aligns its stack, and keeps its caller's sp in a slot:
 *     lea ecx, [esp + 4]; and esp, -16; push [ecx - 4]; push ebp; mov ebp, esp; push ...; push ecx
 * Code analysis learns that from the epilogue, which a main loop does not have.
 */
#include <string.h>

#include "arch/analysis/code_reader.h"
#include "arch/x86/x86.h"
#include "base/util.h"

enum { WORD = 4, ALIGNMENT_OFFSET = 6, MAX_PROLOGUE_STEPS = 16 };

bool x86_find_realigned_rule(const struct code_query *query, struct frame_rule *rule)
{
    static const uint8_t prologue[] = {0x8d, 0x4c, 0x24, 0x04, 0x83, 0xe4, 0,
                                       0xff, 0x71, 0xfc, 0x55, 0x89, 0xe5};
    uint8_t bytes[sizeof prologue];
    if (query->needs_stack_pointer || !query->function_end ||
        !memory_read(query->code, query->function_start, bytes, sizeof bytes))
        return false;
    bytes[ALIGNMENT_OFFSET] = 0;
    if (memcmp(bytes, prologue, sizeof bytes) != 0)
        return false;
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(&x86_instructions, query->code);
    uint64_t address = query->function_start + sizeof prologue;
    int32_t slot = 0;
    for (unsigned step = 0; step < MAX_PROLOGUE_STEPS && address < query->pc; step++) {
        const struct instruction *instruction = code_reader_at(&reader, address, 0);
        if (!instruction || instruction->flow != FLOW_NEXT)
            return false;
        address += instruction->size;
        if (!(instruction_written_registers(instruction) & REGISTER_BIT(I386_ESP)))
            continue;
        if (instruction->effects[0].kind != EFFECT_STORE)
            return false;
        slot -= WORD;
        if (instruction->effects[0].reg != I386_ECX)
            continue;
        *rule = (struct frame_rule){.kind = RULE_INDIRECT,
                                    .cfa_register = I386_EBP,
                                    .cfa_slot = slot,
                                    .has_frame_link = true,
                                    .return_register = I386_RETURN_ADDRESS,
                                    .lost = I386_CALLEE_SAVED};
        return rule_save(rule, I386_RETURN_ADDRESS, -WORD);
    }
    return false;
}
