#include "arch/analysis/entry_state.h"

bool entry_state_find_depth(const struct arch *arch, const struct frame_state *state, int64_t *depth)
{
    struct value sp = state->registers[arch->stack_pointer];
    *depth = (int64_t)arch->entry_rule.cfa_offset - sp.offset;
    return value_is_based_on(sp, arch->stack_pointer);
}

bool entry_state_may_leave(const struct arch *arch, const struct frame_state *state)
{
    int64_t depth;
    uint32_t missing = arch->callee_saved;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (value_equal(state->registers[number], value_of_register(number)))
            missing &= ~REGISTER_BIT(number);
    for (unsigned i = 0; i < state->slot_count; i++)
        if (value_is_plain(state->slots[i].content))
            missing &= ~REGISTER_BIT(state->slots[i].content.origin);
    return !entry_state_find_depth(arch, state, &depth) || (!missing && depth >= arch->entry_rule.cfa_offset);
}

/* The frame pointer of a frame that has a frame record, or -1. */
static int find_frame_pointer(const struct instruction_set *set, const struct frame_state *state)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((set->frame_pointers & REGISTER_BIT(number)) &&
            value_is_based_on(state->registers[number], set->arch->stack_pointer) &&
            value_equal(frame_state_load(state, state->registers[number]), value_of_register(number)))
            return (int)number;
    return -1;
}

int entry_state_find_anchor(const struct instruction_set *set, const struct frame_state *state)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((set->frame_pointers & REGISTER_BIT(number)) &&
            value_is_based_on(state->registers[number], set->arch->stack_pointer))
            return (int)number;
    return -1;
}

static int find_holder(const struct frame_state *state, unsigned number)
{
    if (value_equal(state->registers[number], value_of_register(number)))
        return (int)number;
    for (int holder = 0; holder < REGISTER_COUNT; holder++)
        if (value_equal(state->registers[holder], value_of_register(number)))
            return holder;
    return -1;
}

/* A slot is preferred, since a blocked thread shows no registers; unless it has been popped. */
static bool note_slot(const struct arch *arch, const struct frame_state *state, unsigned number,
                      bool is_in_register, struct frame_rule *rule)
{
    struct value sp = state->registers[arch->stack_pointer];
    for (unsigned i = 0; i < state->slot_count; i++) {
        const struct stack_slot *slot = &state->slots[i];
        struct value from_cfa = value_plus(slot->address, -arch->entry_rule.cfa_offset);
        bool is_popped = value_is_based_on(sp, arch->stack_pointer) && slot->address.offset < sp.offset;
        if (value_is_based_on(from_cfa, arch->stack_pointer) && from_cfa.offset < 0 &&
            value_equal(slot->content, value_of_register(number)) && !(is_popped && is_in_register))
            return rule_save(rule, number, from_cfa.offset);
    }
    return false;
}

static int choose_base(const struct instruction_set *set, const struct frame_state *state,
                       bool needs_stack_pointer)
{
    int sp = set->arch->stack_pointer, pointer = find_frame_pointer(set, state);
    if (pointer >= 0 && !needs_stack_pointer)
        return pointer;
    if (value_is_based_on(state->registers[sp], sp))
        return sp;
    for (int number = 0; number < REGISTER_COUNT && !needs_stack_pointer; number++)
        if (value_is_based_on(state->registers[number], sp))
            return number;
    return -1;
}

bool entry_state_make_rule(const struct instruction_set *set, const struct frame_state *state,
                           bool needs_stack_pointer, struct frame_rule *rule)
{
    const struct arch *arch = set->arch;
    int base = choose_base(set, state, needs_stack_pointer);
    if (base < 0)
        return false;
    *rule = (struct frame_rule){
        .kind = RULE_OFFSETS, .cfa_register = (uint8_t)base, .return_register = arch->return_address};
    if (__builtin_sub_overflow(arch->entry_rule.cfa_offset, state->registers[base].offset, &rule->cfa_offset))
        return false;
    int holder = find_holder(state, arch->return_address);
    if (!note_slot(arch, state, arch->return_address, holder >= 0, rule)) {
        if (holder < 0)
            return false;
        rule->return_register = (uint8_t)holder;
    }
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        bool is_kept = value_equal(state->registers[number], value_of_register(number));
        if ((arch->callee_saved & REGISTER_BIT(number)) && number != arch->return_address &&
            !note_slot(arch, state, number, is_kept, rule) && !is_kept)
            rule->lost |= REGISTER_BIT(number);
    }
    return true;
}

struct frame_state entry_state_create(const struct arch *arch)
{
    const struct frame_rule *entry = &arch->entry_rule;
    struct frame_state state;
    frame_state_init(&state);
    struct value cfa = value_plus(state.registers[arch->stack_pointer], entry->cfa_offset);
    for (unsigned i = 0; i < entry->saved_count; i++) {
        struct value *saved = &state.registers[entry->saved_register[i]];
        frame_state_store(&state, arch, value_plus(cfa, entry->saved_offset[i]), *saved);
        *saved = (struct value){.origin = ORIGIN_UNKNOWN};
    }
    return state;
}
