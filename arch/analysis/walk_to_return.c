/*
 * Runs the code from pc on symbolic values until a path returns. What the return takes from where is the
 * rule. This needs no function bounds, and sees through tail calls and split functions.
 */
#include "arch/analysis/frame_state.h"
#include "arch/analysis/popped_arguments.h"
#include "arch/analysis/walks.h"
#include "base/util.h"

enum {
    NEARBY_STEPS = 200,
    CALLEE_STEPS = 3000,
    FAR_STEPS = 12000,
    STUB_STEPS = 12, /* Through a PLT entry and on to the lazy binder. */
    MAX_PATHS = 4096,
    MAX_FOLLOWED_CASES = 64,
    PROBE_LOOP_SIZE = 32,
};

struct path {
    uint64_t address;
    uint8_t context;
    bool doubted;             /* It has passed a call that may not return. */
    bool restored;            /* The last change to sp came with restoring a register. */
    uint16_t call_remainders; /* A bit for each (sp's offset % call_alignment) seen at a call. */
    struct value sp_slot;     /* Once `loaded`: where sp was taken from. The state's sp is then that word. */
    bool has_frame_link;      /* By then, that slot's register had been loaded from where it pointed. */
    const struct instruction *call; /* That it waits behind. */
    struct frame_state state;
};

typedef VECTOR(struct path) path_vector;

struct search {
    struct code_reader *reader;
    const struct arch *arch;
    uint64_t function_end; /* Or 0. */
    bool from_entry;       /* The question is only whether a callee returns. */
    bool incomplete;       /* Some path could not be followed to its end. */
    bool ran_astray;       /* Some path ended in a return that cannot be this function's. */
    bool sp_varies;        /* A loop moves sp. */
    uint32_t steps_left;
    struct map visited;
    path_vector ready, behind_calls, doubted;
    struct finding found;
};

static void search_deinit(struct search *search)
{
    map_deinit(&search->visited);
    vector_deinit(&search->ready);
    vector_deinit(&search->behind_calls);
    vector_deinit(&search->doubted);
}

static void enqueue(struct search *search, path_vector *queue, const struct path *path)
{
    if (queue->count < MAX_PATHS)
        vector_push(queue, *path);
    else
        search->incomplete = true;
}

static bool note_saved(struct frame_rule *rule, unsigned number, struct value value, struct value cfa)
{
    int32_t offset;
    return value.loaded && value.origin == cfa.origin &&
           !__builtin_sub_overflow(value.offset, cfa.offset, &offset) && offset < 0 &&
           rule_save(rule, number, offset);
}

/* What was stored through sp and loaded through the frame pointer cannot be matched up. */
static bool is_stored_elsewhere(const struct arch *arch, const struct frame_state *state, unsigned number,
                                struct value cfa)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (state->slots[i].address.origin == arch->stack_pointer && cfa.origin != arch->stack_pointer &&
            value_equal(state->slots[i].content, value_of_register(number)))
            return number != cfa.origin;
    return false;
}

/* `state` is the caller's, just after the return. */
static bool make_rule(const struct arch *arch, const struct frame_state *state, struct frame_rule *rule)
{
    struct value cfa = state->registers[arch->stack_pointer], target = state->registers[arch->return_address];
    if (!value_is_plain(cfa) || (cfa.origin == arch->stack_pointer && cfa.offset < 0))
        return false;
    *rule = (struct frame_rule){.kind = RULE_OFFSETS,
                                .cfa_register = cfa.origin,
                                .cfa_offset = cfa.offset,
                                .return_register = arch->return_address};
    if (value_is_plain(target) && !target.offset)
        rule->return_register = target.origin;
    else if (!note_saved(rule, arch->return_address, target, cfa))
        return false;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct value value = state->registers[number];
        if ((arch->callee_saved & REGISTER_BIT(number)) && number != arch->return_address &&
            !value_equal(value, value_of_register(number)) &&
            (is_stored_elsewhere(arch, state, number, cfa) || !note_saved(rule, number, value, cfa)))
            rule->lost |= REGISTER_BIT(number);
    }
    return true;
}

static bool is_entry_rule(const struct arch *arch, const struct frame_rule *rule)
{
    return rule->cfa_register == arch->stack_pointer && rule->cfa_offset == arch->entry_rule.cfa_offset &&
           rule->saved_count == arch->entry_rule.saved_count;
}

/* A path that ran past a call that never returns, and into the next function, has that call misaligned. */
static bool calls_are_aligned(const struct search *search, const struct path *path,
                              const struct frame_rule *rule)
{
    unsigned remainder = (uint32_t)rule->cfa_offset % search->reader->set->call_alignment;
    return rule->cfa_register != search->arch->stack_pointer || !(path->call_remainders & ~(1U << remainder));
}

static bool rule_at_return(const struct search *search, const struct path *path,
                           const struct frame_state *state, struct frame_rule *rule)
{
    if (!make_rule(search->arch, state, rule))
        return false;
    if (path->sp_slot.loaded) {
        bool is_from_sp = rule->cfa_register == search->arch->stack_pointer;
        rule->kind = RULE_INDIRECT;
        rule->cfa_register = path->sp_slot.origin;
        rule->cfa_slot = path->sp_slot.offset;
        rule->has_frame_link = path->has_frame_link && rule->cfa_register == search->arch->frame_pointer;
        return is_from_sp && !search->from_entry;
    }
    if (search->from_entry && is_entry_rule(search->arch, rule))
        return !rule->lost || !path->call;
    return !search->from_entry && calls_are_aligned(search, path, rule) &&
           !(search->sp_varies && rule->cfa_register == search->arch->stack_pointer);
}

static void try_return(struct search *search, const struct path *path, const struct frame_state *state)
{
    if (rule_at_return(search, path, state, &search->found.rule))
        search->found.confidence = path->doubted ? CONFIDENCE_LIKELY : CONFIDENCE_SURE;
    else if (path->call)
        search->ran_astray = true;
}

/* Does what the function that a tail call enters will do in the end. */
static void return_from_tail_call(const struct arch *arch, struct frame_state *state)
{
    const struct frame_rule *entry = &arch->entry_rule;
    struct value cfa = value_plus(state->registers[arch->stack_pointer], entry->cfa_offset);
    for (unsigned i = 0; i < entry->saved_count; i++)
        state->registers[entry->saved_register[i]] =
            frame_state_load(state, value_plus(cfa, entry->saved_offset[i]));
    state->registers[arch->stack_pointer] = cfa;
}

static bool read_pointer(const struct code_reader *reader, uint64_t address, uint64_t *pointer)
{
    return address && memory_read_word(reader->code, address, reader->set->arch->word_size, pointer);
}

static void follow_indirect_jump(struct search *search, struct path *path, const struct instruction *jump)
{
    unsigned sp = search->arch->stack_pointer;
    struct value before = path->state.registers[sp];
    if (search->from_entry && jump->target && search->visited.count <= STUB_STEPS) {
        /* The jump to the lazy binder comes with words pushed, and tells nothing of the callee. */
        if (value_equal(before, value_of_register(sp)) &&
            read_pointer(search->reader, jump->target, &path->address))
            enqueue(search, &search->ready, path);
        else
            search->incomplete = true;
        return;
    }
    return_from_tail_call(search->arch, &path->state);
    if (search->from_entry || jump->target || path->restored)
        try_return(search, path, &path->state);
    search->incomplete |= value_is_based_on(before, sp); /* Otherwise this is a longjmp. */
}

static bool restores_register(const struct arch *arch, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].kind == EFFECT_LOAD &&
            (arch->callee_saved & REGISTER_BIT(instruction->effects[i].reg % REGISTER_COUNT)))
            return true;
    return false;
}

/* Where the cases share a frame, a few are as good as all. */
static void follow_cases(struct search *search, struct path *path)
{
    uint64_t cases[CODE_READER_MAX_CASES];
    size_t count = code_reader_cases(search->reader, path->address, cases);
    search->incomplete |= count == 0 || count > MAX_FOLLOWED_CASES;
    for (size_t i = 0; i < MIN(count, (size_t)MAX_FOLLOWED_CASES); i++) {
        path->address = cases[i];
        enqueue(search, &search->ready, path);
    }
}

/* Follows the side of a jump or return on which it is taken. */
static void take(struct search *search, const struct path *from, const struct instruction *instruction)
{
    struct path path = *from;
    path.context = 0;
    frame_state_apply(&path.state, search->arch, instruction);
    if (instruction->flow == FLOW_JUMP) {
        if (path.restored)
            frame_state_drop_popped(&path.state, search->arch); /* Makes room for a tail call's saves. */
        path.address = instruction->target;
        enqueue(search, &search->ready, &path);
    } else if (instruction->flow == FLOW_RETURN) {
        try_return(search, &path, &path.state);
    } else if (instruction->flow == FLOW_INDIRECT_JUMP) {
        follow_indirect_jump(search, &path, instruction);
    } else if (instruction->flow == FLOW_SWITCH) {
        follow_cases(search, &path);
    }
}

static void wait_behind_call(struct search *search, struct path *path, const struct instruction *call)
{
    struct value sp = path->state.registers[search->arch->stack_pointer];
    if (value_is_based_on(sp, search->arch->stack_pointer))
        path->call_remainders |= 1U << (uint32_t)sp.offset % search->reader->set->call_alignment;
    pop_arguments(search->reader, call, &path->state);
    path->call = call;
    path->restored = false;
    if (path->address != search->function_end)
        enqueue(search, &search->behind_calls, path);
}

static bool visit(struct search *search, const struct path *path)
{
    if (map_find(&search->visited, path->address))
        return false;
    if (!search->steps_left) {
        search->incomplete = true;
        return false;
    }
    search->steps_left--;
    map_slot(&search->visited, path->address);
    return true;
}

static void follow(struct search *search, struct path *path)
{
    const struct arch *arch = search->arch;
    while (!search->found.confidence && visit(search, path)) {
        const struct instruction *instruction = code_reader_at(search->reader, path->address, path->context);
        if (!instruction) {
            search->incomplete = true;
            return;
        }
        if (instruction->flow != FLOW_NEXT && !instruction_is_call(instruction))
            take(search, path, instruction);
        if (!instruction_goes_on(instruction))
            return;
        struct value sp = path->state.registers[arch->stack_pointer];
        if (!path->sp_slot.loaded)
            path->has_frame_link = value_equal(path->state.registers[arch->frame_pointer],
                                               (struct value){.origin = arch->frame_pointer, .loaded = true});
        if (path->sp_slot.loaded ||
            !frame_state_reload_sp(&path->state, search->reader->set, instruction, &path->sp_slot))
            frame_state_go_on(&path->state, arch, path->address, instruction);
        if (!value_equal(sp, path->state.registers[arch->stack_pointer]))
            path->restored = restores_register(arch, instruction);
        path->address += instruction->size;
        path->context = instruction->next_context;
        if (instruction_is_call(instruction) && !instruction->conditional) {
            wait_behind_call(search, path, instruction);
            return;
        }
    }
}

static void follow_ready(struct search *search)
{
    while (search->ready.count && !search->found.confidence) {
        struct path path = search->ready.items[--search->ready.count];
        follow(search, &path);
    }
}

static void follow_through_any_calls(struct search *search)
{
    for (size_t i = 0; i < search->behind_calls.count && !search->found.confidence; i++) {
        enqueue(search, &search->ready, &search->behind_calls.items[i]);
        follow_ready(search);
    }
}

static enum callee_kind examine_callee(struct code_reader *reader, uint64_t callee)
{
    CLEANUP(search_deinit)
    struct search search = {
        .reader = reader, .arch = reader->set->arch, .from_entry = true, .steps_left = CALLEE_STEPS};
    struct path first = {.address = callee};
    frame_state_init(&first.state);
    enqueue(&search, &search.behind_calls, &first);
    /* Its own calls are not examined: a path that runs past one that never returns ends out of balance. */
    follow_through_any_calls(&search);
    if (search.found.confidence)
        return CALLEE_RETURNS;
    return search.incomplete && !search.ran_astray ? CALLEE_UNKNOWN : CALLEE_NEVER_RETURNS;
}

static enum callee_kind classify_callee(struct code_reader *reader, const struct instruction *call)
{
    uint64_t callee = call->target;
    if (call->flow == FLOW_INDIRECT_CALL && !callee)
        return CALLEE_RETURNS; /* The compiler must assume so too. */
    if (call->flow == FLOW_INDIRECT_CALL && !read_pointer(reader, call->target, &callee))
        return CALLEE_UNKNOWN;
    if (!map_find(&reader->callees, callee)) {
        enum callee_kind kind = examine_callee(reader, callee);
        *map_slot(&reader->callees, callee) = kind;
    }
    return (enum callee_kind) * map_find(&reader->callees, callee);
}

enum callee_kind classify_call(struct code_reader *reader, const struct instruction *call, uint64_t next)
{
    enum callee_kind kind = classify_callee(reader, call);
    const struct instruction *after = kind == CALLEE_UNKNOWN ? code_reader_at(reader, next, 0) : NULL;
    return after && (after->is_padding || after->may_begin) ? CALLEE_NEVER_RETURNS : kind;
}

/* Paths with the fewest calls come first, and those with a doubtful call last. */
static void follow_through_calls(struct search *search)
{
    size_t next_call = 0, next_doubted = 0;
    while (!search->found.confidence && search->steps_left) {
        if (next_call < search->behind_calls.count) {
            struct path *path = &search->behind_calls.items[next_call++];
            enum callee_kind kind =
                path->call ? classify_call(search->reader, path->call, path->address) : CALLEE_UNKNOWN;
            path->doubted |= kind == CALLEE_UNKNOWN;
            if (kind != CALLEE_NEVER_RETURNS)
                enqueue(search, kind == CALLEE_UNKNOWN ? &search->doubted : &search->ready, path);
        } else if (next_doubted < search->doubted.count) {
            enqueue(search, &search->ready, &search->doubted.items[next_doubted++]);
        } else {
            return;
        }
        follow_ready(search);
    }
}

/* On the jump that closes a loop of probes, the comparison that tells where sp ends up is already past. */
static bool closes_probe_loop(struct code_reader *reader, uint64_t pc)
{
    const struct instruction *jump = code_reader_at(reader, pc, 0), *instruction;
    if (!jump || jump->flow != FLOW_JUMP || !jump->conditional || pc - jump->target > PROBE_LOOP_SIZE)
        return false;
    struct frame_state state;
    frame_state_init(&state);
    for (uint64_t at = jump->target; at < pc && (instruction = code_reader_at(reader, at, 0));) {
        frame_state_go_on(&state, reader->set->arch, at, instruction);
        at += instruction->size;
    }
    return state.probe_limit != ORIGIN_UNKNOWN;
}

struct finding walk_to_return(struct code_reader *reader, const struct code_query *query,
                              enum passage passage)
{
    bool through_calls = passage != PAST_NO_CALL;
    CLEANUP(search_deinit)
    struct search search = {
        .reader = reader, .arch = reader->set->arch, .steps_left = through_calls ? FAR_STEPS : NEARBY_STEPS};
    if (query->function_end)
        search.function_end = query->function_end | (query->pc & search.arch->mode_bits);
    struct path first = {.address = query->pc};
    frame_state_init(&first.state);
    if (query->is_return_address) {
        frame_state_apply_call(&first.state, search.arch);
        wait_behind_call(&search, &first, through_calls ? code_reader_call_before(reader, query->pc) : NULL);
    } else {
        if (reader->set->context_at)
            first.context = reader->set->context_at(reader->code, query->pc);
        search.sp_varies = closes_probe_loop(reader, query->pc);
        follow(&search, &first);
        follow_ready(&search);
    }
    if (passage == PAST_ANY_CALL)
        follow_through_any_calls(&search);
    else if (through_calls)
        follow_through_calls(&search);
    return search.found;
}
