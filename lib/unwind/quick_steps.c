#include "unwind/quick_steps.h"

#include <string.h>

#include "base/util.h"

enum { MAX_STEPS = 256 };

/* The rule that `step` would try first, where nothing else can come into it. */
static const struct frame_rule *first_rule(const struct address_cache *cache, const struct address_info *info)
{
    enum unwind_method method = cache->options.method;
    if (info->has_own_step || info->may_recover || info->handover || info->changed_at ||
        (method != UNWIND_AUTO && method != UNWIND_DWARF))
        return NULL;
    if (info->table_rule.kind != RULE_NONE)
        return &info->table_rule;
    return method == UNWIND_AUTO && !(info->keeps_frame_pointer && info->in_call) ? info->analyses[false]
                                                                                  : NULL;
}

static bool prepare(const struct stepper *stepper, struct address_info *info)
{
    const struct arch *arch = stepper->arch;
    const struct frame_rule *rule = first_rule(stepper->addresses, info);
    if (!rule || rule->kind != RULE_OFFSETS || rule->cfa_register >= REGISTER_COUNT ||
        rule->lost & REGISTER_BIT(arch->stack_pointer))
        return false;
    struct quick_rule quick = {.cfa_offset = rule->cfa_offset,
                               .cfa_register = rule->cfa_register,
                               .kept = arch->callee_saved & ~rule->lost,
                               .set = REGISTER_BIT(arch->stack_pointer),
                               .source = rule != &info->table_rule ? SOURCE_ANALYSIS
                                         : info->identity          ? SOURCE_RUNTIME
                                                                   : SOURCE_TABLE};
    for (unsigned i = 0; i < rule->saved_count; i++) {
        int64_t depth = -(int64_t)rule->saved_offset[i];
        if (depth < arch->word_size || depth > STACK_WINDOW_SIZE)
            return false;
        quick.depth = MAX(quick.depth, (uint16_t)depth);
        if (rule->saved_register[i] == rule->return_register) {
            quick.return_depth = (uint16_t)depth;
        } else if (arch->callee_saved & REGISTER_BIT(rule->saved_register[i])) {
            quick.set |= REGISTER_BIT(rule->saved_register[i]);
            quick.saved[quick.saved_count].number = rule->saved_register[i];
            quick.saved[quick.saved_count++].depth = (uint16_t)depth;
        }
    }
    info->quick = quick;
    return quick.return_depth;
}

static bool move_window(struct stack_window *window, struct memory *stack, uint64_t address, size_t least)
{
    window->address = address;
    window->bytes = stack->borrow ? stack->borrow(stack, address, &window->size) : NULL;
    if (!window->bytes || window->size < least) {
        window->bytes = window->copy;
        window->size = stack->read(stack, address, window->copy, sizeof window->copy);
    }
    return window->size >= least;
}

/* The end of the `depth` bytes below the CFA, or NULL. */
static inline const uint8_t *view(struct stack_window *window, struct memory *stack, uint64_t cfa,
                                  size_t depth)
{
    bool is_outside = cfa - window->address > window->size || cfa - window->address < depth;
    if (is_outside && !move_window(window, stack, cfa - depth, depth))
        return NULL;
    return window->bytes + (cfa - window->address);
}

static inline uint64_t word_at(const uint8_t *bytes, size_t word_size)
{
    uint64_t wide;
    uint32_t narrow;
    memcpy(word_size == sizeof wide ? (void *)&wide : &narrow, bytes, word_size);
    return word_size == sizeof wide ? wide : narrow;
}

/* NULL unless the address follows a call, and the space has stayed as it was. */
static struct address_info *find_caller(struct address_cache *cache, struct address_info *info, uint64_t pc)
{
    uint64_t generation = info->generation;
    struct address_info *caller = info->last_caller;
    caller = caller && caller->pc == pc ? address_find_again(cache, caller) : address_find(cache, pc, true);
    info->last_caller = NULL;
    if (!caller || caller->generation != generation || caller->follows_call != YES ||
        caller->table_rule.kind == RULE_SIGNAL)
        return NULL;
    caller->checked_walk = cache->walk;
    return info->last_caller = caller;
}

/* Inlined for each word size, so that a word is read with one instruction. */
__attribute__((always_inline)) static inline bool take_steps(struct stepper *stepper,
                                                             struct stack_window *window,
                                                             struct cursor *cursor, struct walk *walk,
                                                             size_t word_size)
{
    struct address_cache *cache = stepper->addresses;
    uint64_t *values = cursor->registers.value;
    /* In locals, since the compiler cannot tell that storing a frame leaves them alone. */
    const unsigned stack_pointer = stepper->arch->stack_pointer, frame_pointer = stepper->arch->frame_pointer;
    const uint64_t address_mask = ~cursor->registers.signature_mask, this_walk = cache->walk;
    uint32_t known = cursor->registers.known;
    uint64_t sp = values[stack_pointer];
    struct address_info *info = cursor->info;
    const struct region *region = info->region;
    vector_reserve(&walk->frames, walk->frames.count + MAX_STEPS);
    struct unwound_frame *frame = &vector_last(&walk->frames), *last = frame + MAX_STEPS;
    bool has_more = true;
    while (frame < last && info->region == region) {
        const struct quick_rule *rule = &info->quick;
        has_more = false;
        if ((!rule->return_depth && !prepare(stepper, info)) || !(known >> rule->cfa_register & 1))
            break;
        uint64_t cfa = values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
        const uint8_t *top = cfa >= sp + rule->depth ? view(window, stepper->stack, cfa, rule->depth) : NULL;
        if (!top)
            break;
        uint64_t pc = word_at(top - rule->return_depth, word_size) & address_mask;
        struct address_info *caller = info->last_caller;
        if (!(caller && caller->pc == pc && caller->checked_walk == this_walk) &&
            !(caller = find_caller(cache, info, pc)))
            break;
        for (unsigned i = rule->saved_count; i--;)
            values[rule->saved[i].number] = word_at(top - rule->saved[i].depth, word_size);
        known = (known & rule->kept) | rule->set;
        values[stack_pointer] = sp = cfa;
        frame->rule_source = rule->source;
        *++frame = caller->frame;
        frame->sp = sp;
        frame->frame_pointer = known >> frame_pointer & 1 ? values[frame_pointer] : 0;
        info = caller;
        has_more = true;
    }
    walk->frames.count = (size_t)(frame + 1 - walk->frames.items);
    cursor->registers.known = known;
    cursor->registers.pc = info->pc;
    cursor->info = info;
    return has_more;
}

bool take_quick_steps(struct stepper *stepper, struct stack_window *window, struct cursor *cursor,
                      struct walk *walk)
{
    return stepper->arch->word_size == sizeof(uint64_t)
               ? take_steps(stepper, window, cursor, walk, sizeof(uint64_t))
               : take_steps(stepper, window, cursor, walk, sizeof(uint32_t));
}
