#include "unwind/step.h"

#include "base/util.h"
#include "unwind/handover.h"

enum { MAX_LIBUNWIND_FAILURES = 3, MAX_UNCOUNTED_PUSHES = 4 };
enum trust { GUESSED, STATED };

static size_t read_noting_misses(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct stepper *stepper = CONTAINER_OF(memory, struct stepper, memory);
    size_t done = stepper->stack->read(stepper->stack, address, buffer, size);
    if (done < size && !stepper->missing_address)
        stepper->missing_address = address + done;
    return done;
}

struct stepper stepper_over(struct address_cache *addresses, struct memory *stack)
{
    return (struct stepper){.memory = {.read = read_noting_misses},
                            .stack = stack,
                            .addresses = addresses,
                            .arch = space_process(addresses->space)->arch};
}

static uint64_t to_address(const struct arch *arch, uint64_t value)
{
    return arch->word_size == 4 ? (uint32_t)value : value;
}

static bool apply_offsets(struct stepper *stepper, const struct frame_rule *rule, struct registers *registers)
{
    const struct arch *arch = stepper->arch;
    if (!registers_has(registers, rule->cfa_register)) {
        stepper->lacked_register = true;
        return false;
    }
    uint64_t sp = registers->value[arch->stack_pointer], base = registers->value[rule->cfa_register];
    uint64_t link = 0;
    if (rule->has_frame_link && !memory_read_word(&stepper->memory, base, arch->word_size, &link))
        return false;
    if (rule->kind == RULE_INDIRECT &&
        !memory_read_word(&stepper->memory, to_address(arch, base + (uint64_t)(int64_t)rule->cfa_slot),
                          arch->word_size, &base))
        return false;
    uint64_t cfa = to_address(arch, base + (uint64_t)(int64_t)rule->cfa_offset);
    registers->known &= ~rule->lost;
    if (rule->has_frame_link)
        registers_set(registers, rule->cfa_register, link);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        unsigned number = rule->saved_register[i];
        uint64_t slot = to_address(arch, cfa + (uint64_t)(int64_t)rule->saved_offset[i]), value;
        /* In an epilogue gcc's rules still name slots that were popped; the register then has the value. */
        bool is_popped = slot < sp && sp - slot <= 128;
        if (memory_read_word(is_popped ? stepper->stack : &stepper->memory, slot, arch->word_size, &value))
            registers_set(registers, number, value);
        else if (!is_popped)
            return false;
    }
    if (!registers_has(registers, rule->return_register)) {
        stepper->lacked_register = true;
        return false;
    }
    registers->pc = registers->value[rule->return_register] & ~registers->signature_mask;
    registers->known &= arch->callee_saved & ~REGISTER_BIT(arch->return_address);
    registers_set(registers, arch->stack_pointer, cfa);
    /* Its value is then a lower bound, which orders frames but must not place a return address. */
    registers->known &= ~(rule->lost & REGISTER_BIT(arch->stack_pointer));
    return true;
}

static bool arrive(struct stepper *stepper, struct cursor *caller, bool in_call)
{
    caller->is_doubtful = caller->is_root = caller->has_changed_stack = false;
    caller->info = address_find(stepper->addresses, caller->registers.pc, in_call);
    return caller->info != NULL;
}

static bool recover(struct stepper *stepper, const struct cursor *frame, bool is_stray, struct cursor *caller)
{
    struct code_source *managed = stepper->addresses->options.managed;
    if (!managed || frame->info->generation != space_generation(stepper->addresses->space) ||
        !managed->recover(managed, frame->info->region->module, &frame->registers, is_stray, stepper->stack,
                          &caller->registers))
        return false;
    stepper->source = SOURCE_RECOVERY;
    return true;
}

/* makecontext plants the start of a function of its own as a coroutine's last return address. */
static bool arrive_at_coroutine_root(struct stepper *stepper, struct cursor *caller)
{
    struct cursor root = *caller;
    struct code_range function;
    uint64_t address, size;
    if (!arrive(stepper, &root, false) || !root.info->region->module ||
        !address_function(stepper->addresses, root.info, &function) || function.start != root.registers.pc)
        return false;
    struct object *object = root.info->region->module->object;
    if (!object->ops->find_symbol(object, "makecontext", &address, &size))
        return false;
    *caller = root;
    caller->is_root = true;
    return true;
}

/* Checks the registers that a rule gave for a caller. */
static bool accept_return(struct stepper *stepper, const struct cursor *frame, enum trust trust,
                          struct cursor *caller)
{
    unsigned sp = stepper->arch->stack_pointer;
    /* Only a leaf can have no frame of its own. */
    bool arrived = caller->registers.value[sp] >= frame->registers.value[sp] + frame->info->in_call &&
                   arrive(stepper, caller, true);
    if (arrived && caller->info->table_rule.kind == RULE_SIGNAL)
        return true;
    enum answer follows_call = arrived ? address_follows_call(stepper->addresses, caller->info) : UNASKED;
    if (recover(stepper, frame, follows_call == NO && caller->info->identity, caller))
        return arrive(stepper, caller, false);
    if (!arrived || follows_call == YES)
        return arrived;
    if (follows_call == NO && trust == STATED && arrive_at_coroutine_root(stepper, caller))
        return true;
    caller->is_doubtful = follows_call == NO;
    return trust == STATED;
}

/* After the leaf only a few are known, and copying all would take a quarter of the walk. */
static void copy_known(const struct arch *arch, const struct registers *from, struct registers *to)
{
    to->pc = from->pc;
    to->known = from->known;
    to->signature_mask = from->signature_mask;
    to->lacks_mode = false;
    for (uint32_t left = from->known | REGISTER_BIT(arch->stack_pointer); left; left &= left - 1)
        to->value[__builtin_ctz(left)] = from->value[__builtin_ctz(left)];
}

static bool step_by_rule(struct stepper *stepper, const struct cursor *frame, const struct frame_rule *rule,
                         enum trust trust, struct cursor *caller)
{
    const struct arch *arch = stepper->arch;
    struct registers *registers = &caller->registers;
    copy_known(arch, &frame->registers, registers);
    if (rule->kind == RULE_OFFSETS || rule->kind == RULE_INDIRECT)
        return apply_offsets(stepper, rule, registers) && accept_return(stepper, frame, trust, caller);
    if (rule->kind == RULE_SIGNAL) {
        uint64_t context = registers->value[arch->stack_pointer] + (uint64_t)(int64_t)rule->cfa_offset;
        if (!arch->read_signal_context(&stepper->memory, context, registers) ||
            !arrive(stepper, caller, false))
            return false;
        /* The kernel puts the registers back one by one, so sp may already have left the context. */
        caller->is_doubtful = rule->is_in_sigreturn;
        return true;
    }
    uint64_t address = frame->info->address;
    const struct region *region = space_find(stepper->addresses->space, address);
    struct object *object =
        rule->kind == RULE_EXPRESSION && region && region->module ? region->module->object : NULL;
    bool interrupted = false;
    if (!object || !object->ops->evaluate_rule)
        return false;
    if (!object->ops->evaluate_rule(object, address - region->bias, &stepper->memory, registers,
                                    &interrupted)) {
        stepper->lacked_register = (frame->registers.known & arch->callee_saved) != arch->callee_saved;
        return false;
    }
    return interrupted ? arrive(stepper, caller, false) : accept_return(stepper, frame, trust, caller);
}

bool step_by_guess(struct stepper *stepper, const struct cursor *frame, const struct frame_rule *rule,
                   struct cursor *caller)
{
    return rule && step_by_rule(stepper, frame, rule, GUESSED, caller);
}

static bool step_by_frame_pointer(struct stepper *stepper, const struct cursor *frame, enum trust trust,
                                  struct cursor *caller)
{
    struct frame_rule layouts[ARCH_MAX_FRAME_LAYOUTS];
    size_t count = stepper->arch->frame_layouts(frame->registers.pc, layouts);
    uint64_t sp = frame->registers.value[stepper->arch->stack_pointer];
    stepper->source = SOURCE_FRAME_POINTER;
    for (size_t i = 0; i < count; i++) {
        /* Any value may be in that register, and one far from the stack is no reason to copy more. */
        uint64_t missing_address = stepper->missing_address;
        if (step_by_rule(stepper, frame, &layouts[i], count == 1 ? trust : GUESSED, caller))
            return true;
        if (stepper->missing_address - sp > 1 << 20)
            stepper->missing_address = missing_address;
    }
    return false;
}

static bool step_by_libunwind(struct stepper *stepper, const struct cursor *frame, enum trust trust,
                              struct cursor *caller)
{
    const struct unwinder_options *options = &stepper->addresses->options;
    caller->registers = frame->registers;
    stepper->source = SOURCE_LIBUNWIND;
    return options->libunwind_step &&
           options->libunwind_step(space_process(stepper->addresses->space),
                                   trust == STATED ? &stepper->memory : stepper->stack, frame->info->in_call,
                                   &caller->registers) &&
           accept_return(stepper, frame, trust, caller);
}

/* It takes a hundred times as long as a cached rule, so it is not asked again where it keeps failing. */
static bool step_as_last_resort(struct stepper *stepper, const struct cursor *frame, struct cursor *caller)
{
    struct address_info *info = frame->info;
    if (info->identity || stepper->lacked_register || info->libunwind_failures == MAX_LIBUNWIND_FAILURES)
        return false;
    bool stepped = step_by_libunwind(stepper, frame, GUESSED, caller);
    info->libunwind_failures = stepped ? 0 : info->libunwind_failures + 1;
    return stepped;
}

static bool step_by_analysis(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                             bool *is_root)
{
    const struct frame_rule *rule = address_analyse(stepper->addresses, frame->info, false);
    stepper->source = SOURCE_ANALYSIS;
    *is_root = rule && rule->kind == RULE_ROOT;
    return !*is_root && step_by_guess(stepper, frame, rule, caller);
}

/* A rule that nothing speaks for may skip a frame, as the frame pointer does in a function that never sets
 * it. */
static bool is_borne_out(struct stepper *stepper, const struct cursor *frame, const struct cursor *caller)
{
    struct address_cache *addresses = stepper->addresses;
    if (frame->info->identity || stepper->source == SOURCE_RECOVERY)
        return true;
    enum edge edge = call_edge_between(addresses, caller->info, frame->info);
    /* A return address that was in a register does not bear out the stack pointer. */
    bool is_from_register = stepper->source == SOURCE_ENTRY && !stepper->arch->entry_rule.saved_count;
    if (edge == EDGE_IMPOSSIBLE ||
        (edge == EDGE_DIRECT && (!is_from_register || caller->info->callee == frame->info->pc)))
        return edge == EDGE_DIRECT;
    const struct function_summary *function = call_edges_summary(addresses, frame->info);
    return !function ||
           (stepper->source == SOURCE_ENTRY ? !function->has_frame : function->sets_frame_pointer);
}

static bool step_without_tables(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                                bool *is_root)
{
    struct address_info *info = frame->info;
    if (info->keeps_frame_pointer && info->in_call && step_by_frame_pointer(stepper, frame, STATED, caller))
        return true;
    if (step_by_analysis(stepper, frame, caller, is_root))
        return true;
    if (*is_root || stepper->missing_address || stepper->lacked_register)
        return false;
    stepper->source = SOURCE_ENTRY;
    /* With no call in progress, the code may be a stub that has no frame. */
    if (!info->in_call && step_by_guess(stepper, frame, &stepper->arch->entry_rule, caller) &&
        is_borne_out(stepper, frame, caller))
        return true;
    return (step_by_frame_pointer(stepper, frame, info->keeps_frame_pointer ? STATED : GUESSED, caller) ||
            step_as_last_resort(stepper, frame, caller)) &&
           is_borne_out(stepper, frame, caller);
}

/* For a table that has lost count of pushes, as glibc's for the 32-bit memcpy has after its computed jumps.
 */
static bool step_past_pushes(struct stepper *stepper, const struct cursor *frame, struct cursor *caller)
{
    const struct arch *arch = stepper->arch;
    const struct frame_rule *stated = &frame->info->table_rule;
    struct frame_rule rule = arch->entry_rule;
    if (!rule.saved_count || frame->info->identity || stated->kind != RULE_OFFSETS ||
        stated->cfa_register != arch->stack_pointer ||
        stated->cfa_offset > MAX_UNCOUNTED_PUSHES * arch->word_size)
        return false;
    rule.lost = arch->callee_saved & ~REGISTER_BIT(arch->frame_pointer) & ~REGISTER_BIT(arch->stack_pointer);
    stepper->source = SOURCE_SEARCH;
    for (unsigned i = 0; i <= MAX_UNCOUNTED_PUSHES; i++, rule.cfa_offset += arch->word_size)
        if (step_by_guess(stepper, frame, &rule, caller))
            return call_edge_between(stepper->addresses, caller->info, frame->info) == EDGE_DIRECT;
    return false;
}

/* Hand-written assembly does not always keep its table true. */
static bool step_despite_table(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                               bool *is_root)
{
    return step_by_analysis(stepper, frame, caller, is_root) ||
           (!*is_root && step_past_pushes(stepper, frame, caller));
}

static bool step_by_any_rule(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                             bool *is_root)
{
    struct address_info *info = frame->info;
    if (info->table_rule.kind == RULE_NONE) {
        if (step_without_tables(stepper, frame, caller, is_root))
            return true;
    } else if (step_by_rule(stepper, frame, &info->table_rule, STATED, caller)) {
        struct cursor analysed;
        bool ignored;
        enum rule_source source = stepper->source;
        if (caller->is_doubtful && step_despite_table(stepper, frame, &analysed, &ignored))
            *caller = analysed;
        else
            stepper->source = source;
        return true;
    } else if (!stepper->missing_address && !stepper->lacked_register &&
               step_despite_table(stepper, frame, caller, is_root)) {
        return true;
    }
    if (*is_root)
        return false;
    stepper->source = SOURCE_ANALYSIS;
    return stepper->lacked_register &&
           step_by_guess(stepper, frame, address_analyse(stepper->addresses, info, true), caller);
}

static enum own_step step_by_runtime(struct stepper *stepper, const struct cursor *frame,
                                     struct cursor *caller)
{
    struct code_source *managed = stepper->addresses->options.managed;
    struct own_step_query query = {.identity = frame->info->identity,
                                   .registers = &frame->registers,
                                   .in_call = frame->info->in_call,
                                   .stack = &stepper->memory};
    copy_known(stepper->arch, &frame->registers, &caller->registers);
    enum own_step result = managed->step(managed, &query, &caller->registers);
    stepper->lacked_register = result == OWN_STEP_NEEDS_REGISTER;
    if (result != OWN_STEP_RETURNED && result != OWN_STEP_INTERRUPTED)
        return result;
    if (!arrive(stepper, caller, result == OWN_STEP_RETURNED))
        return OWN_STEP_FAILED;
    unsigned sp = stepper->arch->stack_pointer;
    caller->has_changed_stack = caller->registers.value[sp] <= frame->registers.value[sp];
    return result;
}

static bool step_out_of_handover(struct stepper *stepper, const struct cursor *frame, struct cursor *caller)
{
    copy_known(stepper->arch, &frame->registers, &caller->registers);
    stepper->source = SOURCE_EXCEPTION;
    return handover_find_caller(stepper, frame->info, &caller->registers) &&
           accept_return(stepper, frame, GUESSED, caller);
}

static bool step_by_method(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
                           bool *is_root)
{
    const struct frame_rule *stated = &frame->info->table_rule;
    enum unwind_method method = stepper->addresses->options.method;
    stepper->source = frame->info->table_rule.kind == RULE_SIGNAL ? SOURCE_SIGNAL
                      : frame->info->identity                     ? SOURCE_RUNTIME
                                                                  : SOURCE_TABLE;
    if (frame->info->has_own_step && stepper->source != SOURCE_SIGNAL &&
        (method == UNWIND_AUTO || method == UNWIND_DWARF)) {
        enum own_step result = step_by_runtime(stepper, frame, caller);
        *is_root = result == OWN_STEP_ROOT;
        if (result != OWN_STEP_DECLINED)
            return result == OWN_STEP_RETURNED || result == OWN_STEP_INTERRUPTED;
    }
    if (frame->info->changed_at > stepper->addresses->time)
        return false;
    if (frame->info->handover && (method == UNWIND_AUTO || method == UNWIND_DWARF))
        return step_out_of_handover(stepper, frame, caller);
    /* Nothing called a signal's trampoline, so analysis would take a stale link register for its caller. */
    if (method == UNWIND_DWARF || stated->kind == RULE_SIGNAL)
        return step_by_rule(stepper, frame, stated, STATED, caller);
    if (method == UNWIND_AUTO)
        return step_by_any_rule(stepper, frame, caller, is_root);
    if (method == UNWIND_FRAME_POINTER)
        return step_by_frame_pointer(stepper, frame, GUESSED, caller);
    return step_by_libunwind(stepper, frame, STATED, caller);
}

bool step(struct stepper *stepper, const struct cursor *frame, struct cursor *caller,
          enum stop_reason *reason)
{
    stepper->missing_address = 0;
    stepper->lacked_register = false;
    bool is_root = frame->is_root || frame->info->table_rule.kind == RULE_ROOT;
    if (!is_root && step_by_method(stepper, frame, caller, &is_root))
        return true;
    *reason = is_root                    ? STOP_ROOT
              : stepper->missing_address ? STOP_NEEDS_STACK
              : stepper->lacked_register ? STOP_NEEDS_REGISTER
                                         : STOP_NO_RULE;
    return false;
}
