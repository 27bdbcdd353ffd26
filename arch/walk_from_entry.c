/*
 * Propagates the frame's state from the function's entry over its control flow, until nothing changes.
 * The entry may be a guess, or the start of a split-off part, so the code must also bear it out.
 */
#include "arch/frame_state.h"
#include "arch/walks.h"
#include "base/util.h"

enum { GUESSED_REACH = 4096, MAX_BLOCKS = 16384, MAX_SEEDS = 1024 };

struct block {
    uint64_t address;
    bool queued;
    struct frame_state state;
};

/* The merge of all states seen at some kind of place. */
struct summary {
    bool seen;
    struct frame_state state;
};

struct propagation {
    struct code_reader *reader;
    const struct arch *arch;
    const struct code_query *query;
    uint64_t start, end;
    VECTOR(struct block) blocks, after_calls;
    VECTOR(size_t) queue;
    struct map block_index;
    uint64_t reached; /* The end of the highest instruction before pc that was run. */
    struct summary at_pc, at_switches, at_calls;
    bool refuted, doubted;
    bool balanced_return, aligned_call, misaligned_call, leaves_directly;
};

static void propagation_deinit(struct propagation *flow)
{
    vector_deinit(&flow->blocks);
    vector_deinit(&flow->after_calls);
    vector_deinit(&flow->queue);
    map_deinit(&flow->block_index);
}

static void summarise(struct summary *summary, const struct frame_state *state)
{
    if (summary->seen)
        frame_state_merge(&summary->state, state);
    else
        *summary = (struct summary){true, *state};
}

static bool is_guess(const struct propagation *flow)
{
    return !flow->query->function_end;
}

static bool is_inside(const struct propagation *flow, uint64_t address)
{
    return address >= flow->start && address < flow->end;
}

/* How far sp is below the CFA. False where that varies. */
static bool find_depth(const struct arch *arch, const struct frame_state *state, int64_t *depth)
{
    struct value sp = state->registers[arch->stack_pointer];
    *depth = (int64_t)arch->entry_rule.cfa_offset - sp.offset;
    return value_is_based_on(sp, arch->stack_pointer);
}

static struct block *find_block(const struct propagation *flow, uint64_t address)
{
    const uint64_t *index = map_find(&flow->block_index, address);
    return index ? &flow->blocks.items[*index] : NULL;
}

static void reach(struct propagation *flow, uint64_t address, const struct frame_state *state)
{
    struct block *block = find_block(flow, address);
    if (block && !frame_state_merge(&block->state, state))
        return;
    if (!block) {
        flow->refuted |= flow->blocks.count == MAX_BLOCKS;
        *map_slot(&flow->block_index, address) = flow->blocks.count;
        vector_push(&flow->blocks, (struct block){.address = address, .state = *state});
        block = &vector_last(&flow->blocks);
    }
    if (!block->queued)
        vector_push(&flow->queue, (size_t)(block - flow->blocks.items));
    block->queued = true;
}

static void note_call(struct propagation *flow, const struct frame_state *state)
{
    int64_t depth;
    if (!find_depth(flow->arch, state, &depth))
        return;
    bool aligned = depth > 0 && depth % flow->reader->set->call_alignment == 0;
    flow->aligned_call |= aligned;
    flow->misaligned_call |= !aligned;
    /* Arguments on the stack only deepen it, so the shallowest call shows the function's body. */
    int64_t least;
    if (!flow->at_calls.seen || (find_depth(flow->arch, &flow->at_calls.state, &least) && depth < least))
        flow->at_calls = (struct summary){true, *state};
}

/* Mono calls a method's `finally` blocks. They stay in its frame, which then has a frame pointer. */
static bool call_within(struct propagation *flow, const struct instruction *call, struct frame_state state)
{
    if (is_guess(flow) || call->flow != FLOW_CALL || call->target == flow->start ||
        !is_inside(flow, call->target))
        return false;
    state.registers[flow->arch->stack_pointer] = (struct value){.origin = ORIGIN_UNKNOWN};
    reach(flow, call->target, &state);
    return true;
}

/* `state` is the one at `next`, should the call return. */
static void run_call(struct propagation *flow, const struct instruction *call, uint64_t next,
                     const struct frame_state *state)
{
    if (!call_within(flow, call, *state))
        note_call(flow, state);
    if (flow->query->is_return_address && next == flow->query->pc)
        summarise(&flow->at_pc, state);
    if (is_guess(flow) && !call->conditional) {
        if (flow->misaligned_call && !flow->aligned_call && next > flow->query->pc + 64)
            return; /* Most likely a bad guess, and not worth the work. */
        enum callee_kind kind = classify_callee(flow->reader, call);
        if (kind == CALLEE_NEVER_RETURNS || (kind == CALLEE_UNKNOWN && next > flow->query->pc))
            return;
        flow->doubted |= kind == CALLEE_UNKNOWN && !flow->at_pc.seen;
    }
    flow->refuted |= flow->after_calls.count == MAX_BLOCKS;
    vector_push(&flow->after_calls, (struct block){.address = next, .state = *state});
}

static void run_exit(struct propagation *flow, const struct instruction *instruction,
                     struct frame_state state)
{
    frame_state_apply(&state, flow->arch, instruction);
    int64_t depth;
    bool is_fixed = find_depth(flow->arch, &state, &depth);
    bool has_frame = !is_fixed || depth != flow->arch->entry_rule.cfa_offset;
    if (instruction->flow == FLOW_JUMP && is_inside(flow, instruction->target)) {
        reach(flow, instruction->target, &state);
    } else if (instruction->flow == FLOW_RETURN) {
        flow->balanced_return |= is_fixed && depth == 0;
        flow->refuted |= is_fixed && depth != 0;
        /* Here sp came from a frame pointer that the code before the start had set. */
        flow->refuted |= !is_fixed && value_is_plain(state.registers[flow->arch->stack_pointer]);
    } else if (instruction->flow == FLOW_SWITCH || (instruction->flow == FLOW_INDIRECT_JUMP && has_frame)) {
        summarise(&flow->at_switches, &state);
    } else if (instruction->flow != FLOW_INDIRECT_JUMP) {
        flow->leaves_directly = true;
    }
}

static void run_block(struct propagation *flow, uint64_t address, struct frame_state state)
{
    for (uint8_t context = 0; is_inside(flow, address);) {
        const struct instruction *instruction = code_reader_at(flow->reader, address, context);
        int64_t depth;
        if (address == flow->query->pc && !flow->query->is_return_address)
            summarise(&flow->at_pc, &state);
        flow->refuted |= find_depth(flow->arch, &state, &depth) && depth < 0;
        if (!instruction) {
            flow->refuted |= !flow->reader->steps_left;
            return;
        }
        uint64_t next = address + instruction->size;
        if (address < flow->query->pc)
            flow->reached = MAX(flow->reached, next);
        if (instruction->flow != FLOW_NEXT && !instruction_is_call(instruction))
            run_exit(flow, instruction, state);
        if (!instruction_goes_on(instruction))
            return;
        frame_state_go_on(&state, flow->arch, address, instruction);
        if (instruction_is_call(instruction)) {
            run_call(flow, instruction, next, &state);
            return;
        }
        address = next;
        context = instruction->next_context;
        if (!context && find_block(flow, address)) {
            reach(flow, address, &state);
            return;
        }
    }
}

static uint64_t skip_padding(struct propagation *flow, uint64_t address)
{
    const struct instruction *instruction;
    while (is_inside(flow, address) && (instruction = code_reader_at(flow->reader, address, 0)) &&
           instruction->is_padding)
        address += instruction->size;
    return address;
}

/* The frame pointer of a frame that has a frame record, or -1. */
static int find_frame_pointer(const struct propagation *flow, const struct frame_state *state)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((flow->reader->set->frame_pointers & REGISTER_BIT(number)) &&
            value_is_based_on(state->registers[number], flow->arch->stack_pointer) &&
            value_equal(frame_state_load(state, state->registers[number]), value_of_register(number)))
            return (int)number;
    return -1;
}

/* Where jumps reach the code after a call with another frame, the call never returns. */
static bool may_return_to(struct propagation *flow, const struct block *after)
{
    const struct block *block = find_block(flow, skip_padding(flow, after->address));
    if (!block)
        return true;
    unsigned sp = flow->arch->stack_pointer;
    if (value_equal(block->state.registers[sp], after->state.registers[sp]))
        return true;
    int pointer = find_frame_pointer(flow, &after->state);
    return pointer >= 0 && value_equal(block->state.registers[pointer], after->state.registers[pointer]);
}

/* Returns from calls wait until the jumps have been followed, and then go lowest first. */
static void propagate(struct propagation *flow)
{
    while (!flow->refuted && (flow->queue.count || flow->after_calls.count)) {
        if (flow->queue.count) {
            struct block *block = &flow->blocks.items[flow->queue.items[--flow->queue.count]];
            block->queued = false;
            run_block(flow, block->address, block->state);
            continue;
        }
        struct block *lowest = flow->after_calls.items;
        vector_for_each (after, &flow->after_calls)
            lowest = after->address < lowest->address ? after : lowest;
        if (may_return_to(flow, lowest))
            reach(flow, lowest->address, &lowest->state);
        *lowest = flow->after_calls.items[--flow->after_calls.count];
    }
}

/* Code that no direct jump leads to is a case of a switch, or else an exception's landing pad. */
static void seed_gaps(struct propagation *flow)
{
    if (!flow->at_switches.seen && (is_guess(flow) || !flow->at_calls.seen || !flow->balanced_return))
        return;
    struct frame_state body = flow->at_switches.seen ? flow->at_switches.state : flow->at_calls.state;
    for (unsigned i = 0; i < MAX_SEEDS && !flow->at_pc.seen && !flow->refuted; i++) {
        uint64_t gap = skip_padding(flow, flow->reached);
        if (gap > flow->query->pc || find_block(flow, gap))
            return;
        reach(flow, gap, &body);
        propagate(flow);
    }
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

static int choose_base(const struct propagation *flow, const struct frame_state *state)
{
    int sp = flow->arch->stack_pointer, pointer = find_frame_pointer(flow, state);
    if (pointer >= 0 && !flow->query->needs_stack_pointer)
        return pointer;
    if (value_is_based_on(state->registers[sp], sp))
        return sp;
    for (int number = 0; number < REGISTER_COUNT && !flow->query->needs_stack_pointer; number++)
        if (value_is_based_on(state->registers[number], sp))
            return number;
    return -1;
}

static bool make_rule(const struct propagation *flow, const struct frame_state *state,
                      struct frame_rule *rule)
{
    const struct arch *arch = flow->arch;
    int base = choose_base(flow, state);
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

static void enter(struct propagation *flow)
{
    const struct frame_rule *entry = &flow->arch->entry_rule;
    struct frame_state state;
    frame_state_init(&state);
    struct value cfa = value_plus(state.registers[flow->arch->stack_pointer], entry->cfa_offset);
    for (unsigned i = 0; i < entry->saved_count; i++) {
        struct value *saved = &state.registers[entry->saved_register[i]];
        frame_state_store(&state, flow->arch, value_plus(cfa, entry->saved_offset[i]), *saved);
        *saved = (struct value){.origin = ORIGIN_UNKNOWN};
    }
    reach(flow, flow->start, &state);
}

struct entry_finding walk_from_entry(struct code_reader *reader, const struct code_query *query,
                                     uint64_t start)
{
    CLEANUP(propagation_deinit)
    struct propagation flow = {
        .reader = reader,
        .arch = reader->set->arch,
        .query = query,
        .start = start,
        .end = query->function_end ? query->function_end : query->pc + GUESSED_REACH,
        .reached = start,
    };
    enter(&flow);
    propagate(&flow);
    /* Compilers leave sp misaligned for a callee that they know needs no better. */
    struct entry_finding result = {
        .is_entry = !flow.refuted && (flow.balanced_return || (flow.aligned_call && !flow.misaligned_call))};
    bool was_aligned = !flow.misaligned_call;
    if (!flow.at_pc.seen)
        seed_gaps(&flow);
    result.has_pc = flow.at_pc.seen && !flow.refuted;
    if (flow.refuted || !flow.at_pc.seen || (was_aligned && flow.misaligned_call) ||
        !make_rule(&flow, &flow.at_pc.state, &result.at_pc.rule))
        return result;
    if (result.is_entry)
        result.at_pc.confidence = flow.doubted ? CONFIDENCE_LIKELY : CONFIDENCE_SURE;
    else if (!flow.misaligned_call && !flow.leaves_directly)
        result.at_pc.confidence = CONFIDENCE_WEAK;
    return result;
}
