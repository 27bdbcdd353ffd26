/*
 * gcc's main aligns its stack, and keeps its caller's sp in a slot:
 *     lea ecx, [esp + 4]; and esp, -16; push [ecx - 4]; push ebp; mov ebp, esp; push ...; push ecx
 * with other instructions in between. Code analysis learns that from the epilogue, which a main loop lacks.
 */
#include <string.h>

#include "arch/analysis/code_reader.h"
#include "arch/x86/x86.h"
#include "base/util.h"

enum { WORD = 4, MAX_PROLOGUE_STEPS = 24 };

/* Moves past the instructions up to `mov ebp, esp`. */
static bool pass_alignment(struct code_reader *reader, struct memory *code, uint64_t *address)
{
    static const char *const steps[] = {"\x8d\x4c\x24\x04", "\x83\xe4", "\xff\x71\xfc", "\x55", "\x89\xe5"};
    const uint32_t involved = REGISTER_BIT(I386_ECX) | REGISTER_BIT(I386_ESP) | REGISTER_BIT(I386_EBP);
    size_t found = 0;
    for (unsigned step = 0; step < MAX_PROLOGUE_STEPS && found < ARRAY_SIZE(steps); step++) {
        uint8_t bytes[WORD];
        const struct instruction *instruction = code_reader_at(reader, *address, 0);
        if (!instruction || instruction->flow != FLOW_NEXT ||
            !memory_read(code, *address, bytes, sizeof bytes))
            return false;
        if (memcmp(bytes, steps[found], strlen(steps[found])) == 0)
            found++;
        else if (instruction_written_registers(instruction) & involved)
            return false;
        *address += instruction->size;
    }
    return found == ARRAY_SIZE(steps);
}

bool x86_find_realigned_rule(const struct code_query *query, struct frame_rule *rule)
{
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(&x86_instructions, query->code);
    uint64_t address = query->function_start;
    if (query->needs_stack_pointer || !query->function_end || !pass_alignment(&reader, query->code, &address))
        return false;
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
