/*
 * A function ends where nothing runs on, no earlier branch reaches further, and what follows behaves as the
 * beginning of another.
 */
#include "arch/analysis/function_sweep.h"

#include "arch/analysis/code_buffer.h"
#include "arch/analysis/code_reader.h"
#include "arch/analysis/entry_state.h"
#include "base/util.h"

enum { MAX_SWEEP_SIZE = 128 * 1024, BEGINNING_LENGTH = 64 /* Instructions. */ };

struct sweep {
    struct code_reader *reader;
    uint64_t start, limit;
    uint64_t branch_reach; /* A conditional branch leads this far, so the function does. */
    uint64_t jump_reach;   /* A jump does, which may be a tail call. */
    bool has_switch;
};

static uint64_t skip_padding(struct code_reader *reader, uint64_t address, uint64_t limit)
{
    while (address < limit) {
        const struct instruction *instruction = code_reader_at(reader, address, 0);
        uint8_t first = 1;
        memory_read(reader->code, address, &first, 1);
        /* Linkers fill gaps with zeros, or with a trap of one byte. */
        if (instruction
                ? !instruction->is_padding && (instruction->flow != FLOW_TRAP || instruction->size > 1)
                : first != 0)
            break;
        address += instruction ? instruction->size : reader->set->alignment;
    }
    return address;
}

enum beginning { NO_BEGINNING, LEAF_BEGINNING, PROLOGUE };

static enum beginning judge_call(const struct instruction_set *set, const struct frame_state *state,
                                 int64_t depth)
{
    struct frame_rule rule;
    return depth > 0 && depth % set->call_alignment == 0 && entry_state_make_rule(set, state, false, &rule) &&
                   !rule.lost
               ? PROLOGUE
               : NO_BEGINNING;
}

/* Runs the code as if it had been called, until it shows whether it was. */
static enum beginning judge_beginning(const struct sweep *sweep, uint64_t first)
{
    const struct instruction_set *set = sweep->reader->set;
    const int64_t entry_depth = set->arch->entry_rule.cfa_offset;
    struct frame_state state = entry_state_create(set->arch);
    enum beginning beginning = LEAF_BEGINNING;
    uint64_t address = first;
    for (unsigned i = 0; i < BEGINNING_LENGTH; i++) {
        const struct instruction *instruction = code_reader_at(sweep->reader, address, 0);
        if (!instruction)
            return NO_BEGINNING;
        bool jumps = instruction->flow == FLOW_JUMP;
        if (jumps && instruction->target > sweep->start && instruction->target < first)
            return NO_BEGINNING;
        if (instruction_goes_on(instruction))
            frame_state_go_on(&state, set->arch, address, instruction);
        else
            frame_state_apply(&state, set->arch, instruction);
        int64_t depth;
        if (!entry_state_find_depth(set->arch, &state, &depth))
            return beginning == PROLOGUE ? PROLOGUE : NO_BEGINNING;
        if (instruction->flow == FLOW_RETURN)
            return depth ? NO_BEGINNING : beginning;
        if (depth < entry_depth || !entry_state_may_leave(set->arch, &state))
            return NO_BEGINNING;
        if (instruction_is_call(instruction))
            return judge_call(set, &state, depth);
        if (entry_state_find_anchor(set, &state) >= 0 || state.slot_count > 2)
            beginning = depth > entry_depth ? PROLOGUE : beginning;
        if (instruction_goes_on(instruction))
            address += instruction->size;
        else if (jumps && instruction->target > address && instruction->target < sweep->limit)
            address = instruction->target;
        else
            return instruction->flow == FLOW_TRAP && address == first ? NO_BEGINNING : beginning;
    }
    return beginning;
}

/* Returns where the function after the one at `start` begins. */
static uint64_t sweep_function(struct code_reader *reader, uint64_t start, uint64_t limit)
{
    struct sweep sweep = {.reader = reader, .start = start, .limit = limit};
    for (uint64_t address = start; address < limit && reader->steps_left;) {
        const struct instruction *instruction = code_reader_at(reader, address, 0);
        uint64_t next = address + (instruction ? instruction->size : reader->set->alignment);
        address = next;
        if (!instruction || instruction->flow == FLOW_NEXT)
            continue;
        bool stops = !instruction_goes_on(instruction);
        address = stops || instruction_is_call(instruction) ? skip_padding(reader, next, limit) : next;
        sweep.has_switch |= instruction->flow == FLOW_SWITCH;
        uint64_t *reach = stops ? &sweep.jump_reach : &sweep.branch_reach;
        /* No compiler jumps to the very next instruction, unless that is another function. */
        if (instruction->flow == FLOW_JUMP && instruction->target < limit &&
            !(stops && instruction->target == address))
            *reach = MAX(*reach, instruction->target);
        if (address <= sweep.branch_reach || address >= limit ||
            (!stops && !instruction_is_call(instruction)))
            continue;
        enum beginning beginning = judge_beginning(&sweep, address);
        if (beginning == PROLOGUE || (beginning == LEAF_BEGINNING && (stops || address != next) &&
                                      address > sweep.jump_reach && !sweep.has_switch))
            return address;
    }
    return reader->steps_left ? limit : 0;
}

bool sweep_find_function(const struct instruction_set *set, struct memory *code, uint64_t pc, uint64_t *start,
                         uint64_t *end)
{
    if (pc < *start || pc >= *end || pc - *start >= MAX_SWEEP_SIZE)
        return false;
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(set, &buffer.memory);
    uint64_t limit = pc + MIN(*end - pc, (uint64_t)MAX_SWEEP_SIZE);
    uint64_t first = *start, next = skip_padding(&reader, first, limit);
    if (next > pc)
        next = first;
    while (next <= pc) {
        first = next;
        next = sweep_function(&reader, first, limit);
        if (next <= first)
            return false;
    }
    *start = first;
    *end = next;
    return true;
}

static void note_exit(struct code_reader *reader, const struct instruction *jump,
                      struct function_summary *summary)
{
    uint64_t target = jump->target;
    if (jump->flow == FLOW_JUMP ||
        (target && memory_read_word(reader->code, jump->target, reader->set->arch->word_size, &target)))
        vector_push(&summary->exits, target);
    else
        summary->may_exit_anywhere = true;
}

void sweep_summarise(const struct instruction_set *set, struct memory *code, uint64_t start, uint64_t end,
                     struct function_summary *summary)
{
    struct code_buffer buffer;
    code_buffer_init(&buffer, code);
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(set, &buffer.memory);
    CLEANUP(map_deinit) struct map literals = {0};
    *summary = (struct function_summary){.may_exit_anywhere = end - start > MAX_SWEEP_SIZE};
    uint64_t address = start;
    uint8_t context = 0;
    bool runs_on = false;
    while (address < end && address - start < MAX_SWEEP_SIZE) {
        const struct instruction *instruction =
            map_find(&literals, address / 4) ? NULL : code_reader_at(&reader, address, context);
        address += instruction ? instruction->size : set->alignment;
        context = instruction ? instruction->next_context : 0;
        if (!instruction || instruction->is_padding)
            continue;
        for (unsigned offset = 0; offset < instruction->literal_size; offset += 4)
            map_slot(&literals, (instruction->literal + offset) / 4);
        for (const struct effect *effect = instruction->effects;
             effect < instruction->effects + instruction->effect_count; effect++)
            summary->sets_frame_pointer |= effect->kind == EFFECT_MOVE &&
                                           effect->base == set->arch->stack_pointer &&
                                           set->frame_pointers & REGISTER_BIT(effect->reg % REGISTER_COUNT);
        if (instruction->flow == FLOW_INDIRECT_JUMP ||
            (instruction->flow == FLOW_JUMP && instruction->target - start >= end - start))
            note_exit(&reader, instruction, summary);
        summary->has_frame |=
            instruction->flow != FLOW_RETURN &&
            (instruction_is_call(instruction) ||
             instruction_written_registers(instruction) & REGISTER_BIT(set->arch->stack_pointer));
        runs_on = instruction_goes_on(instruction) && !instruction_is_call(instruction);
    }
    if (runs_on)
        vector_push(&summary->exits, address);
}
