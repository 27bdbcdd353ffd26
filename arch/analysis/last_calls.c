#include "arch/analysis/last_calls.h"

#include "arch/analysis/code_reader.h"
#include "base/util.h"

enum { MAX_STEPS = 400, MAX_EMPTY_LENGTH = 4 };

static bool calls_empty_function(struct code_reader *reader, const struct instruction *call)
{
    if (!call || call->flow != FLOW_CALL)
        return false;
    uint64_t address = call->target;
    for (unsigned i = 0; i < MAX_EMPTY_LENGTH; i++) {
        const struct instruction *instruction = code_reader_at(reader, address, 0);
        if (!instruction || instruction->flow != FLOW_NEXT || instruction_written_registers(instruction))
            return instruction && instruction->flow == FLOW_RETURN;
        address += instruction->size;
    }
    return false;
}

enum last_call find_last_empty_call(const struct instruction_set *set, struct memory *code, uint64_t pc,
                                    bool in_call)
{
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(set, code);
    CLEANUP(map_deinit) struct map visited = {0};
    VECTOR(uint64_t) ways = {0};
    vector_push(&ways, pc);
    bool has_call = false,
         has_empty_call = in_call && calls_empty_function(&reader, code_reader_call_before(&reader, pc));
    while (ways.count && visited.count < MAX_STEPS) {
        uint64_t address = ways.items[--ways.count];
        const struct instruction *instruction = code_reader_at(&reader, address, 0);
        if (!instruction || (*map_slot(&visited, address))++)
            continue;
        has_call |= instruction_is_call(instruction);
        has_empty_call |= calls_empty_function(&reader, instruction);
        if (instruction->flow == FLOW_JUMP)
            vector_push(&ways, instruction->target);
        if (instruction_goes_on(instruction) && !instruction_is_call(instruction))
            vector_push(&ways, address + instruction->size);
    }
    vector_deinit(&ways);
    return has_empty_call ? LAST_CALL_IS_NEXT : !in_call && !has_call ? LAST_CALL_IS_PAST : LAST_CALL_IS_FAR;
}
