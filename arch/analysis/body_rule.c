/*
 * Where arguments are never pushed, a function has one frame from its prologue to its epilogues. If the
 * prologue builds the very frame that a way from pc to a return takes down, none of the code between need be
 * looked at.
 */
#include "arch/analysis/entry_state.h"
#include "arch/analysis/walks.h"

enum { MAX_PROLOGUE_STEPS = 96 };

/* Runs from the entry to the first call, or as far as the steps allow, past every branch that it may pass. */
static bool run_prologue(struct code_reader *reader, const struct code_query *query,
                         struct frame_state *state)
{
    uint64_t address = query->function_start, last_branch = 0;
    uint8_t context = 0;
    struct frame_state at_branch = *state;
    for (unsigned step = 0; step < MAX_PROLOGUE_STEPS; step++) {
        const struct instruction *instruction = code_reader_at(reader, address, context);
        if (!instruction)
            return false;
        if (instruction_is_call(instruction) || instruction->flow == FLOW_SWITCH)
            break;
        if (instruction_goes_on(instruction)) {
            frame_state_go_on(state, reader->set->arch, address, instruction);
            address += instruction->size;
            context = instruction->next_context;
            if (instruction->flow == FLOW_JUMP) {
                last_branch = instruction->target;
                at_branch = *state;
            }
        } else if (instruction->flow == FLOW_JUMP) {
            address = instruction->target;
            context = 0;
        } else { /* An early exit. */
            address = last_branch;
            context = 0;
            *state = at_branch;
        }
        if (address < query->function_start || address >= query->function_end)
            return false;
    }
    return true;
}

static bool takes_down(const struct arch *arch, const struct frame_rule *rule,
                       const struct frame_state *built)
{
    struct value cfa = value_plus(built->registers[rule->cfa_register], rule->cfa_offset);
    if (!value_equal(cfa, value_plus(value_of_register(arch->stack_pointer), arch->entry_rule.cfa_offset)) ||
        rule->lost)
        return false;
    bool has_return_address = false;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        unsigned number = rule->saved_register[i];
        if (!value_equal(frame_state_load(built, value_plus(cfa, rule->saved_offset[i])),
                         value_of_register(number)))
            return false;
        has_return_address |= number == rule->return_register;
    }
    return has_return_address;
}

struct finding find_prologue_rule(struct code_reader *reader, const struct code_query *query)
{
    const struct arch *arch = reader->set->arch;
    struct frame_state state = entry_state_create(arch);
    struct finding found = {0};
    bool has_rule = false, saves_link = false;
    uint64_t address = query->function_start;
    for (unsigned step = 0; step < MAX_PROLOGUE_STEPS && !(has_rule && saves_link); step++) {
        if (address == query->pc)
            has_rule = entry_state_make_rule(reader->set, &state, query->needs_stack_pointer, &found.rule);
        const struct instruction *instruction = code_reader_at(reader, address, 0);
        if (!instruction || instruction->flow != FLOW_NEXT || instruction->next_context)
            break;
        frame_state_go_on(&state, arch, address, instruction);
        address += instruction->size;
        for (unsigned i = 0; i < state.slot_count; i++)
            saves_link |= value_equal(state.slots[i].content, value_of_register(arch->return_address));
    }
    /* A part that was split off a function saves no return address. */
    found.confidence = has_rule && saves_link ? CONFIDENCE_SURE : CONFIDENCE_NONE;
    return found;
}

struct finding find_body_rule(struct code_reader *reader, const struct code_query *query)
{
    const struct arch *arch = reader->set->arch;
    struct frame_state built = entry_state_create(arch);
    if (!reader->set->has_fixed_frames || !run_prologue(reader, query, &built))
        return (struct finding){0};
    struct finding found = walk_to_return(reader, query, PAST_ANY_CALL);
    found.confidence =
        found.confidence && takes_down(arch, &found.rule, &built) ? CONFIDENCE_SURE : CONFIDENCE_NONE;
    return found;
}
