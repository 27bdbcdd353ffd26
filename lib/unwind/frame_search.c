#include "unwind/frame_search.h"

#include "base/util.h"

enum {
    MAX_CHAINS = 256,
    MAX_SEARCHED_SIZE = 8 << 20,
    MAX_PROBED_FRAMES = 1 << 20,
    /* The C library's, under a thread's function; and under main, where the root is the program's entry. */
    THREAD_START_FRAMES = 2,
    PROGRAM_START_FRAMES = 3,
    ENTRY_CODE_SIZE = 128,
};

/* The walk from a possible caller on. */
struct chain {
    enum stop_reason reason;
    uint64_t missing_address, root_sp;
    size_t length;
    const struct address_info *outermost[PROGRAM_START_FRAMES + 1]; /* The root is first. */
};

struct search {
    struct stepper *stepper;
    const struct cursor *frame;
    struct cursor *caller;
    struct chain chain; /* From `caller`, once `is_found`. */
    enum edge edge;
    bool is_found, is_ambiguous;
    unsigned chains;
    uint64_t nearest_missing; /* The lowest address that a chain could not be followed without; or 0. */
};

static struct chain follow_chain(struct stepper *stepper, const struct cursor *start)
{
    struct cursor frames[2] = {*start}, *frame = &frames[0], *caller = &frames[1];
    struct chain chain = {.reason = STOP_NO_PROGRESS};
    for (; chain.length++ < MAX_PROBED_FRAMES; frame = caller, caller = &frames[frame == frames]) {
        for (size_t i = ARRAY_SIZE(chain.outermost) - 1; i > 0; i--)
            chain.outermost[i] = chain.outermost[i - 1];
        chain.outermost[0] = frame->info;
        chain.root_sp = frame->registers.value[stepper->arch->stack_pointer];
        if (!step(stepper, frame, caller, &chain.reason) || caller->is_doubtful ||
            call_edge_between(stepper->addresses, caller->info, frame->info) == EDGE_IMPOSSIBLE)
            break;
    }
    chain.missing_address = stepper->missing_address;
    return chain;
}

static size_t count_start_frames(const struct search *search, const struct address_info *root)
{
    const struct region *region = space_find(search->stepper->addresses->space, root->address);
    return region && region->module &&
                   root->address - region->bias - region->module->object->entry < ENTRY_CODE_SIZE
               ? PROGRAM_START_FRAMES
               : THREAD_START_FRAMES;
}

/* The calls that start a thread are made once. If the chain shows another function under them, they led
 * there. */
static bool is_start_of_thread(const struct search *search, const struct chain *rival)
{
    size_t count = count_start_frames(search, rival->outermost[0]);
    if (rival->root_sp != search->chain.root_sp || rival->length > count || search->chain.length <= count)
        return false;
    const struct address_info *first = search->chain.outermost[count];
    return !address_shares_function(search->stepper->addresses, search->frame->info, first) &&
           (search->edge == EDGE_DIRECT || !call_edges_are_all_direct(search->stepper->addresses, first));
}

/* In a frame that holds no dead ones, a call that leads to the method is enough. */
static bool is_settled(const struct search *search)
{
    return search->is_ambiguous ||
           (search->is_found && search->frame->info->clears_allocations && search->edge == EDGE_DIRECT);
}

static void weigh(struct search *search, const struct cursor *candidate)
{
    struct address_cache *addresses = search->stepper->addresses;
    const struct address_info *own = search->frame->info;
    enum edge edge = call_edge_between(addresses, candidate->info, own);
    if (edge == EDGE_IMPOSSIBLE || (own->clears_allocations && search->is_found && edge == EDGE_OPEN))
        return;
    search->is_ambiguous = ++search->chains > MAX_CHAINS;
    struct chain chain = follow_chain(search->stepper, candidate);
    if (chain.reason != STOP_ROOT && chain.reason != STOP_NEEDS_STACK && chain.reason != STOP_NEEDS_REGISTER)
        return;
    if (edge == EDGE_OPEN &&
        ((search->is_found && chain.reason == STOP_ROOT && is_start_of_thread(search, &chain)) ||
         call_edges_are_all_direct(addresses, own)))
        return;
    if (chain.reason == STOP_NEEDS_STACK) {
        if (!search->nearest_missing || chain.missing_address < search->nearest_missing)
            search->nearest_missing = chain.missing_address;
    } else if (chain.reason == STOP_NEEDS_REGISTER || (search->is_found && !own->clears_allocations)) {
        search->is_ambiguous |= !own->clears_allocations;
    } else {
        *search->caller = *candidate;
        search->chain = chain;
        search->edge = edge;
        search->is_found = true;
    }
}

static bool find_return_slot(const struct frame_rule *rule, int64_t *offset)
{
    for (unsigned i = 0; i < rule->saved_count; i++) {
        *offset = (int64_t)rule->cfa_offset + rule->saved_offset[i];
        if (rule->saved_register[i] == rule->return_register)
            return true;
    }
    return false;
}

/* The lowest that the register can be: the frame has at least its saved registers above sp. */
static uint64_t lowest_pointer(const struct frame_rule *rule, uint64_t sp)
{
    int64_t lowest = 0;
    for (unsigned i = 0; i < rule->saved_count; i++)
        lowest = MIN(lowest, (int64_t)rule->cfa_offset + rule->saved_offset[i]);
    return sp - (uint64_t)lowest;
}

bool frame_search(struct stepper *stepper, const struct cursor *frame, struct cursor *caller)
{
    const struct arch *arch = stepper->arch;
    struct space *space = stepper->addresses->space;
    const struct frame_rule *rule = frame->info->table_rule.kind == RULE_OFFSETS
                                        ? &frame->info->table_rule
                                        : address_analyse(stepper->addresses, frame->info, false);
    struct code_range function;
    int64_t return_slot;
    if (!rule || rule->kind != RULE_OFFSETS || registers_has(&frame->registers, rule->cfa_register) ||
        frame->info->handover || !find_return_slot(rule, &return_slot) ||
        !address_function(stepper->addresses, frame->info, &function))
        return false;

    struct search search = {.stepper = stepper, .frame = frame, .caller = caller};
    struct cursor trial = *frame, candidate;
    uint64_t first = lowest_pointer(rule, frame->registers.value[arch->stack_pointer]), value;
    uint64_t generation = space_generation(space);
    for (uint64_t pointer = first; !is_settled(&search); pointer += arch->word_size) {
        uint64_t slot = pointer + (uint64_t)return_slot;
        if (search.is_found && slot >= search.chain.root_sp)
            break;
        if (pointer - first >= MAX_SEARCHED_SIZE ||
            !memory_read_word(stepper->stack, slot, arch->word_size, &value)) {
            stepper->missing_address = pointer - first < MAX_SEARCHED_SIZE ? slot : 0;
            return false;
        }
        if (!space_find(space, value & ~frame->registers.signature_mask))
            continue;
        registers_set(&trial.registers, rule->cfa_register, pointer);
        if (step_by_guess(stepper, &trial, rule, &candidate))
            weigh(&search, &candidate);
        if (generation != space_generation(space))
            return false;
    }
    /* A dead frame's saved pointer may lead anywhere, but the real chain stays below the root. */
    bool lacks_stack = !search.is_ambiguous && search.nearest_missing > first &&
                       search.nearest_missing < search.chain.root_sp;
    stepper->missing_address = lacks_stack ? search.nearest_missing : 0;
    return !search.is_ambiguous && !lacks_stack;
}
