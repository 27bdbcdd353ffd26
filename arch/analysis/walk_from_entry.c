/*
 * Propagates the frame's state from the function's entry over its control flow, until nothing changes.
 * The entry may be a guess, or the start of a split-off part, so the code must also bear it out.
 */
#include "arch/analysis/entry_state.h"
#include "arch/analysis/popped_arguments.h"
#include "arch/analysis/walks.h"
#include "base/util.h"

enum { GUESSED_REACH = 4096, MAX_BLOCKS = 16384, MAX_SEEDS = 1024, SMALL_FUNCTION_BLOCKS = 64 };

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
    VECTOR(struct block) blocks, after_calls, after_doubtful_calls;
    VECTOR(size_t) queue;
    struct map block_index;
    struct map literals; /* The words among the code that are data. */
    uint64_t reached;    /* The end of the highest instruction before pc that was run. */
    uint64_t highest;    /* The same, on either side of pc. */
    struct summary at_pc, at_switches, at_calls;
    struct frame_state body; /* What a gap is entered with. */
    uint64_t seed;           /* The latest gap that was taken for a part of the function. */
    bool refuted, doubted, is_beyond, jumps_back;
    bool balanced_return, aligned_call, misaligned_call, framed_switch, leaves_directly;
};

static void propagation_deinit(struct propagation *flow)
{
    vector_deinit(&flow->blocks);
    vector_deinit(&flow->after_calls);
    vector_deinit(&flow->after_doubtful_calls);
    vector_deinit(&flow->queue);
    map_deinit(&flow->block_index);
    map_deinit(&flow->literals);
}

static void summarise(struct summary *summary, const struct frame_state *state)
{
    if (summary->seen)
        frame_state_merge(&summary->state, state);
    else
        *summary = (struct summary){.seen = true, .state = *state};
}

static bool is_guess(const struct propagation *flow)
{
    return !flow->query->function_end;
}

static bool is_inside(const struct propagation *flow, uint64_t address)
{
    return address >= flow->start && address < flow->end;
}

static bool is_literal(const struct propagation *flow, uint64_t address)
{
    return map_find(&flow->literals, address / 4);
}

static uint64_t skip_padding(struct propagation *flow, uint64_t address)
{
    const struct instruction *instruction;
    while (is_inside(flow, address) && (instruction = code_reader_at(flow->reader, address, 0)) &&
           instruction->is_padding && !is_literal(flow, address))
        address += instruction->size;
    return address;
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

static bool is_misaligned(const struct propagation *flow, const struct frame_state *state)
{
    int64_t depth;
    return entry_state_find_depth(flow->arch, state, &depth) &&
           (depth <= 0 || depth % flow->reader->set->call_alignment);
}

static bool is_local_call(struct propagation *flow, const struct instruction *call)
{
    const struct instruction *first =
        call->flow == FLOW_CALL ? code_reader_at(flow->reader, call->target, 0) : NULL;
    return first && first->flow != FLOW_INDIRECT_JUMP;
}

static void note_call(struct propagation *flow, const struct frame_state *state)
{
    int64_t depth;
    if (!entry_state_find_depth(flow->arch, state, &depth))
        return;
    bool aligned = !is_misaligned(flow, state);
    flow->aligned_call |= aligned;
    flow->misaligned_call |= !aligned;
    /* Arguments on the stack only deepen it, so the shallowest call shows the function's body. */
    int64_t least;
    if (!flow->at_calls.seen ||
        (entry_state_find_depth(flow->arch, &flow->at_calls.state, &least) && depth < least))
        flow->at_calls = (struct summary){.seen = true, .state = *state};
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

/* `state` is the one that the callee returns to, should it. */
static void run_call(struct propagation *flow, const struct instruction *call, uint64_t next,
                     const struct frame_state *state)
{
    if (!call_within(flow, call, *state))
        note_call(flow, state);
    if (flow->query->is_return_address && next == flow->query->pc)
        summarise(&flow->at_pc, state);
    /* Only a function of the same file can be known to need no aligned stack. */
    flow->refuted |= is_misaligned(flow, state) && is_guess(flow) && !is_local_call(flow, call);
    flow->refuted |= flow->after_calls.count + flow->after_doubtful_calls.count == MAX_BLOCKS;
    if (flow->refuted)
        return;
    enum callee_kind kind =
        is_guess(flow) && !call->conditional ? classify_call(flow->reader, call, next) : CALLEE_RETURNS;
    /* Padding may also be the function's end, after a call that returns only for other arguments. */
    if (is_guess(flow) && next >= flow->query->pc + !flow->query->is_return_address &&
        skip_padding(flow, next) != next)
        return;
    struct block after = {.address = next, .state = *state};
    pop_arguments(flow->reader, call, &after.state);
    if (kind == CALLEE_RETURNS)
        vector_push(&flow->after_calls, after);
    else if (kind == CALLEE_UNKNOWN && next <= flow->query->pc - flow->query->is_return_address)
        vector_push(&flow->after_doubtful_calls, after);
}

static bool reach_cases(struct propagation *flow, uint64_t address, const struct frame_state *state)
{
    uint64_t cases[CODE_READER_MAX_CASES];
    size_t count = code_reader_cases(flow->reader, address, cases);
    for (size_t i = 0; i < count; i++)
        if (is_inside(flow, cases[i]))
            reach(flow, cases[i], state);
    return count > 0;
}

static void run_exit(struct propagation *flow, uint64_t address, const struct instruction *instruction,
                     struct frame_state state)
{
    frame_state_apply(&state, flow->arch, instruction);
    int64_t depth;
    bool is_fixed = entry_state_find_depth(flow->arch, &state, &depth);
    bool has_frame = !is_fixed || depth != flow->arch->entry_rule.cfa_offset;
    if (instruction->flow == FLOW_JUMP && is_inside(flow, instruction->target)) {
        flow->jumps_back |= instruction->target < flow->seed && find_block(flow, instruction->target);
        reach(flow, instruction->target, &state);
    } else if (instruction->flow == FLOW_RETURN) {
        flow->balanced_return |= is_fixed && depth == 0;
        flow->refuted |= is_fixed && depth != 0;
        /* Here sp came from a frame pointer that the code before the start had set. */
        flow->refuted |= !is_fixed && value_is_plain(state.registers[flow->arch->stack_pointer]);
    } else if (instruction->flow == FLOW_INDIRECT_JUMP && is_guess(flow) &&
               !entry_state_may_leave(flow->arch, &state)) {
        flow->refuted = true;
    } else if (instruction->flow == FLOW_SWITCH || (instruction->flow == FLOW_INDIRECT_JUMP && has_frame)) {
        if (instruction->flow != FLOW_SWITCH || !reach_cases(flow, address, &state))
            summarise(&flow->at_switches, &state);
        flow->framed_switch |= has_frame && is_fixed && depth % flow->reader->set->call_alignment == 0;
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
        flow->refuted |= entry_state_find_depth(flow->arch, &state, &depth) && depth < 0;
        if (!instruction) {
            flow->refuted |= !flow->reader->steps_left;
            return;
        }
        uint64_t next = address + instruction->size;
        for (unsigned offset = 0; offset < instruction->literal_size; offset += 4)
            map_slot(&flow->literals, (instruction->literal + offset) / 4);
        flow->highest = MAX(flow->highest, next);
        if (address < flow->query->pc)
            flow->reached = MAX(flow->reached, next);
        if (instruction->flow != FLOW_NEXT && !instruction_is_call(instruction))
            run_exit(flow, address, instruction, state);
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

/* Where data follows a call, or code that jumps reach with another frame, the call never returns. */
static bool may_return_to(struct propagation *flow, const struct block *after)
{
    uint64_t next = skip_padding(flow, after->address);
    const struct block *block = find_block(flow, next);
    if (!block)
        return !is_literal(flow, next);
    unsigned sp = flow->arch->stack_pointer;
    if (value_equal(block->state.registers[sp], after->state.registers[sp]))
        return true;
    int pointer = entry_state_find_anchor(flow->reader->set, &after->state);
    return pointer >= 0 && value_equal(block->state.registers[pointer], after->state.registers[pointer]);
}

/* With no frame pointer sp cannot vary, so the rest of a large function has nothing to add. */
static bool is_settled(const struct propagation *flow)
{
    int64_t depth;
    return flow->blocks.count > SMALL_FUNCTION_BLOCKS && flow->at_pc.seen && !is_guess(flow) && !flow->seed &&
           flow->aligned_call && !flow->misaligned_call &&
           entry_state_find_depth(flow->arch, &flow->at_pc.state, &depth) &&
           entry_state_find_anchor(flow->reader->set, &flow->at_pc.state) < 0;
}

/* Returns from calls wait until the jumps have been followed, and then go lowest first. */
static void propagate(struct propagation *flow)
{
    while (!flow->refuted && !is_settled(flow) && (flow->queue.count || flow->after_calls.count)) {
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

/* A call that has never been bound has never run, so the way to pc seldom needs one. */
static void pass_doubtful_calls(struct propagation *flow)
{
    for (size_t i = 0; i < flow->after_doubtful_calls.count && !flow->at_pc.seen && !flow->refuted; i++) {
        flow->doubted = true;
        vector_push(&flow->after_calls, flow->after_doubtful_calls.items[i]);
        propagate(flow);
    }
    flow->after_doubtful_calls.count = 0;
}

static bool seed(struct propagation *flow, uint64_t from, uint64_t limit)
{
    uint64_t gap = skip_padding(flow, from);
    while (is_literal(flow, gap))
        gap = skip_padding(flow, gap + 4 - (gap & 2));
    if (flow->refuted || gap > limit || find_block(flow, gap))
        return false;
    flow->aligned_call = flow->balanced_return = flow->jumps_back = false;
    flow->seed = gap;
    reach(flow, gap, &flow->body);
    propagate(flow);
    pass_doubtful_calls(flow);
    return true;
}

/* Code that no direct jump leads to is a case of a switch, or else an exception's landing pad. */
static void seed_gaps(struct propagation *flow)
{
    if (!flow->at_switches.seen && (is_guess(flow) || !flow->at_calls.seen || !flow->balanced_return))
        return;
    flow->body = flow->at_switches.seen ? flow->at_switches.state : flow->at_calls.state;
    /* A landing pad has none of a call's arguments on the stack, and here no call is without them. */
    if (!flow->at_switches.seen && flow->reader->set->pushes_arguments)
        flow->body.registers[flow->arch->stack_pointer] = (struct value){.origin = ORIGIN_UNKNOWN};

    flow->is_beyond = is_guess(flow) && flow->highest <= flow->query->pc;
    for (unsigned i = 0; !flow->at_pc.seen && i < MAX_SEEDS && seed(flow, flow->reached, flow->query->pc);
         i++)
        ;
}

/* Past all that is known to be the function's, some code must show that it has the function's frame. */
static bool bears_out_frame(struct propagation *flow)
{
    for (unsigned i = 0; !flow->aligned_call && !flow->balanced_return && !flow->jumps_back; i++)
        if (i == MAX_SEEDS || !seed(flow, flow->highest, flow->end - 1))
            return false;
    return !flow->refuted && !flow->misaligned_call;
}

static enum confidence judge_entry(const struct propagation *flow)
{
    if (flow->refuted)
        return CONFIDENCE_NONE;
    /* Compilers leave sp misaligned for a callee that needs no better, but so does a start that is wrong. */
    if (flow->misaligned_call && !flow->balanced_return)
        return CONFIDENCE_NONE;
    if (flow->misaligned_call)
        return is_guess(flow) ? CONFIDENCE_WEAK : CONFIDENCE_SURE;
    if (flow->balanced_return || flow->aligned_call || flow->framed_switch)
        return CONFIDENCE_SURE;
    return flow->leaves_directly ? CONFIDENCE_NONE : CONFIDENCE_WEAK;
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
    struct frame_state first = entry_state_create(flow.arch);
    reach(&flow, start, &first);
    propagate(&flow);
    enum confidence confidence = judge_entry(&flow);
    struct entry_finding result = {.is_entry = confidence == CONFIDENCE_SURE};
    bool was_aligned = !flow.misaligned_call;
    if (flow.balanced_return)
        pass_doubtful_calls(&flow);
    if (!flow.at_pc.seen)
        seed_gaps(&flow);
    result.has_pc = flow.at_pc.seen && !flow.refuted;
    if (!result.has_pc || (was_aligned && flow.misaligned_call) ||
        !entry_state_make_rule(reader->set, &flow.at_pc.state, query->needs_stack_pointer,
                               &result.at_pc.rule))
        return result;
    if (flow.doubted)
        confidence = MIN(confidence, CONFIDENCE_LIKELY);
    if (flow.is_beyond && !bears_out_frame(&flow)) {
        confidence = MIN(confidence, CONFIDENCE_WEAK);
        result.has_pc = !flow.refuted;
    }
    result.at_pc.confidence = confidence;
    return result;
}
