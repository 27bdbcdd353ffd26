#include "arch/analysis/frame_state.h"

#include "arch/analysis/code_reader.h"

/* Slots that spilled temporaries may take. The others are kept for registers that the caller wants back. */
enum { MAX_TEMPORARY_SLOTS = 8 };

static const struct value unknown = {.origin = ORIGIN_UNKNOWN};

struct value value_plus(struct value value, int64_t offset)
{
    if (value.origin == ORIGIN_UNKNOWN || (value.loaded && offset) ||
        __builtin_add_overflow(value.offset, offset, &value.offset))
        return unknown;
    return value;
}

void frame_state_init(struct frame_state *state)
{
    state->slot_count = 0;
    state->probe_limit = ORIGIN_UNKNOWN;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        state->registers[number] = value_of_register(number);
}

static int find_slot(const struct frame_state *state, struct value address)
{
    for (int i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].address, address))
            return i;
    return -1;
}

static void remove_slot(struct frame_state *state, int index)
{
    state->slot_count--;
    for (int i = index; i < state->slot_count; i++)
        state->slots[i] = state->slots[i + 1];
}

struct value frame_state_load(const struct frame_state *state, struct value address)
{
    if (!value_is_plain(address))
        return unknown;
    int index = find_slot(state, address);
    if (index >= 0)
        return state->slots[index].content;
    address.loaded = true;
    return address;
}

static bool is_first_save(const struct frame_state *state, const struct arch *arch, struct value content)
{
    if (content.origin >= REGISTER_COUNT)
        return false;
    /* After a tail call, the next function saves what this one has just restored. */
    if (content.loaded)
        return content.origin == arch->stack_pointer || (arch->callee_saved & REGISTER_BIT(content.origin));
    if (!value_is_plain(content) || content.offset ||
        !((arch->callee_saved | REGISTER_BIT(arch->return_address)) & REGISTER_BIT(content.origin)))
        return false;
    for (int i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].content, content))
            return false;
    return true;
}

/* A store through a pointer that is not followed is taken to leave saved registers alone. */
void frame_state_store(struct frame_state *state, const struct arch *arch, struct value address,
                       struct value content)
{
    if (!value_is_plain(address))
        return;
    int index = find_slot(state, address);
    if (index >= 0) {
        state->slots[index].content = content;
        return;
    }
    bool is_on_stack =
        address.origin == arch->stack_pointer || (arch->callee_saved & REGISTER_BIT(address.origin));
    bool has_room = state->slot_count < MAX_TEMPORARY_SLOTS && content.origin < REGISTER_COUNT;
    if (is_on_stack &&
        (has_room || (state->slot_count < FRAME_STATE_MAX_SLOTS && is_first_save(state, arch, content))))
        state->slots[state->slot_count++] = (struct stack_slot){.address = address, .content = content};
}

static struct value combine(const struct frame_state *state, const struct effect *effect)
{
    struct value left = state->registers[effect->base];
    struct value right = state->registers[(uint32_t)effect->offset % REGISTER_COUNT];
    if (right.origin == ORIGIN_CONSTANT)
        return value_plus(left, effect->kind == EFFECT_ADD ? right.offset : -(int64_t)right.offset);
    if (left.origin == ORIGIN_CONSTANT && effect->kind == EFFECT_ADD)
        return value_plus(right, left.offset);
    return unknown;
}

static void apply_effect(struct frame_state *state, const struct arch *arch, const struct effect *effect)
{
    if (effect->reg >= REGISTER_COUNT || effect->base >= REGISTER_COUNT)
        return;
    struct value *reg = &state->registers[effect->reg];
    struct value sum = value_plus(state->registers[effect->base], effect->offset);
    switch ((enum effect_kind)effect->kind) {
    case EFFECT_MOVE:
        *reg = sum;
        break;
    case EFFECT_LOAD:
        *reg = frame_state_load(state, sum);
        break;
    case EFFECT_STORE:
        frame_state_store(state, arch, sum, *reg);
        break;
    case EFFECT_SPOIL:
        frame_state_store(state, arch, sum, unknown);
        break;
    case EFFECT_CONSTANT:
        *reg = (struct value){.origin = ORIGIN_CONSTANT, .offset = effect->offset};
        break;
    case EFFECT_ADD:
    case EFFECT_SUBTRACT:
        *reg = combine(state, effect);
        break;
    case EFFECT_COMPARE:
        if (effect->reg == arch->stack_pointer || effect->base == arch->stack_pointer)
            state->probe_limit = effect->reg == arch->stack_pointer ? effect->base : effect->reg;
        break;
    }
}

static void clobber(struct frame_state *state, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctz(registers)] = unknown;
}

void frame_state_apply_call(struct frame_state *state, const struct arch *arch)
{
    uint32_t kept = arch->callee_saved | REGISTER_BIT(arch->stack_pointer);
    clobber(state, ~kept | REGISTER_BIT(arch->return_address));
    frame_state_drop_popped(state, arch);
}

void frame_state_drop_popped(struct frame_state *state, const struct arch *arch)
{
    struct value sp = state->registers[arch->stack_pointer];
    for (int i = state->slot_count - 1; i >= 0 && value_is_plain(sp); i--)
        if (state->slots[i].address.origin == sp.origin && state->slots[i].address.offset < sp.offset)
            remove_slot(state, i);
}

void frame_state_apply(struct frame_state *state, const struct arch *arch,
                       const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply_effect(state, arch, &instruction->effects[i]);
    clobber(state, instruction->clobbered);
    if (instruction_is_call(instruction))
        frame_state_apply_call(state, arch);
}

void frame_state_go_on(struct frame_state *state, const struct arch *arch, uint64_t address,
                       const struct instruction *instruction)
{
    uint8_t limit = state->probe_limit;
    state->probe_limit = ORIGIN_UNKNOWN;
    if (!instruction->conditional) {
        frame_state_apply(state, arch, instruction);
    } else if (instruction->flow == FLOW_NEXT || instruction_is_call(instruction)) {
        struct frame_state taken = *state;
        frame_state_apply(&taken, arch, instruction);
        frame_state_merge(state, &taken);
    } else if (limit != ORIGIN_UNKNOWN && instruction->flow == FLOW_JUMP && instruction->target < address) {
        state->registers[arch->stack_pointer] = state->registers[limit]; /* A loop of probes has ended. */
    }
}

bool frame_state_reload_sp(struct frame_state *state, const struct instruction_set *set,
                           const struct instruction *instruction, struct value *slot)
{
    const struct effect *effect = instruction->effects;
    unsigned sp = set->arch->stack_pointer;
    if (instruction->flow != FLOW_NEXT || instruction->effect_count != 1 || effect->reg != sp ||
        effect->base >= REGISTER_COUNT || (effect->kind != EFFECT_LOAD && effect->kind != EFFECT_MOVE))
        return false;
    struct value source = state->registers[effect->base];
    if (effect->kind == EFFECT_LOAD)
        source = frame_state_load(state, value_plus(source, effect->offset));
    if (!source.loaded || !((set->frame_pointers | REGISTER_BIT(sp)) & REGISTER_BIT(source.origin)))
        return false;
    *slot = source;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (state->registers[number].origin == sp || state->registers[number].loaded)
            state->registers[number] = unknown;
    state->slot_count = 0;
    state->registers[sp] =
        value_plus(value_of_register(sp), effect->kind == EFFECT_MOVE ? effect->offset : 0);
    return true;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
    bool changed = false;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct value *value = &state->registers[number];
        if (value->origin != ORIGIN_UNKNOWN && !value_equal(*value, other->registers[number])) {
            *value = unknown;
            changed = true;
        }
    }
    for (int i = state->slot_count - 1; i >= 0; i--) {
        if (!value_equal(state->slots[i].content, frame_state_load(other, state->slots[i].address))) {
            remove_slot(state, i);
            changed = true;
        }
    }
    return changed;
}
