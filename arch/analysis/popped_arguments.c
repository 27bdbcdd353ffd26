#include "arch/analysis/popped_arguments.h"

#include "base/util.h"

enum { MAX_STEPS = 600 };

/* Where a jump or a call leads, or 0. */
static uint64_t destination(const struct code_reader *reader, const struct instruction *instruction)
{
    uint64_t pointer;
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL || !instruction->target)
        return instruction->target;
    return memory_read_word(reader->code, instruction->target, reader->set->arch->word_size, &pointer)
               ? pointer
               : 0;
}

/* All of a function's returns pop alike. Ways past a call come last, since they may run into another
 * function. */
static uint16_t find_popped_size(struct code_reader *reader, uint64_t callee)
{
    CLEANUP(map_deinit) struct map visited = {0};
    uint64_t ways[MAX_STEPS + 1] = {callee}, behind_calls[MAX_STEPS];
    size_t way_count = 1, call_count = 0, next_call = 0;
    bool was_push = false;
    while ((way_count || next_call < call_count) && visited.count < MAX_STEPS) {
        uint64_t address = way_count ? ways[--way_count] : behind_calls[next_call++];
        const struct instruction *instruction = address ? code_reader_at(reader, address, 0) : NULL;
        if (!instruction || (*map_slot(&visited, address))++)
            continue;
        if (instruction->flow == FLOW_RETURN)
            return instruction->popped_arguments;
        /* A jump with a word just pushed is on its way to the lazy binder, which pops only its own. */
        bool has_pushed = was_push;
        was_push = instruction->may_begin && instruction->effect_count;
        if (has_pushed && instruction->flow == FLOW_INDIRECT_JUMP)
            continue;
        if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_INDIRECT_JUMP)
            ways[way_count++] = destination(reader, instruction);
        if (instruction_is_call(instruction))
            behind_calls[call_count++] = address + instruction->size;
        else if (instruction_goes_on(instruction))
            ways[way_count++] = address + instruction->size;
    }
    return 0;
}

void pop_arguments(struct code_reader *reader, const struct instruction *call, struct frame_state *state)
{
    uint64_t callee = reader->set->pushes_arguments && call ? destination(reader, call) : 0;
    if (!callee)
        return;
    if (!map_find(&reader->popped, callee)) {
        uint16_t size = find_popped_size(reader, callee);
        *map_slot(&reader->popped, callee) = size;
    }
    struct value *sp = &state->registers[reader->set->arch->stack_pointer];
    *sp = value_plus(*sp, (int64_t)*map_find(&reader->popped, callee));
}
