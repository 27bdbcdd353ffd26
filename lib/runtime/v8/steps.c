/*
 * All of V8's code keeps a frame pointer, and code analysis finds out whether the innermost has pushed one
 * yet. These are the places where that fails, because one piece of code builds or takes down another's frame.
 */
#include "runtime/v8/v8.h"

#include "arch/analysis/code_reader.h"

enum { MAX_SAVED_BY_DEOPTIMIZER = 1024, MAX_OPTIMIZED_ENTRY_SIZE = 96 };

/* On x86-64 a forwarder pops its return address, pushes any number of arguments, and pushes it again. */
static bool find_lifted_return(const struct arch *arch, const struct code_query *query, uint64_t start,
                               struct frame_rule *rule)
{
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(arch->instructions, query->code);
    unsigned holder = arch->frame_pointer; /* Stands for none, and ends a frame's own pops. */
    for (uint64_t at = start; at < query->pc;) {
        const struct instruction *instruction = code_reader_at(&reader, at, 0);
        if (!instruction)
            return false;
        at += instruction->size;
        const struct effect *effect = &instruction->effects[0];
        if (!(instruction_written_registers(instruction) & REGISTER_BIT(arch->stack_pointer)))
            continue;
        if (effect->kind == EFFECT_LOAD && instruction->flow == FLOW_NEXT)
            holder = effect->reg;
        else if (effect->kind == EFFECT_STORE && effect->reg == holder)
            holder = arch->frame_pointer;
    }
    *rule = (struct frame_rule){
        .kind = RULE_OFFSETS, .cfa_register = arch->stack_pointer, .return_register = (uint8_t)holder};
    return holder != arch->frame_pointer;
}

bool v8_find_rule(struct runtime *runtime, const struct region *region, const struct managed_code *code,
                  const struct code_query *query, struct frame_rule *rule)
{
    (void)region;
    struct v8 *v8 = v8_of(runtime);
    const struct v8_builtin *builtin = v8_builtin_of(v8, code->identity);
    const struct v8_code *generated = v8_codes_get(&v8->codes, code->identity);
    if (builtin && builtin->kind == V8_BUILTIN_FORWARDER)
        return !query->is_return_address && v8->process->arch->entry_rule.saved_count &&
               find_lifted_return(v8->process->arch, query, code->start, rule);
    /* A handler with no frame of its own then stands for the interpreter's too, and is expanded so. */
    bool is_in_frame = builtin
                           ? builtin->kind == V8_BUILTIN_HANDLER || builtin->kind == V8_BUILTIN_BASELINE_ENTRY
                           : generated && generated->kind == V8_CODE_BASELINE;
    /* Analysis fails where no return is near. The frame is then whole, and may end in a dead slot. */
    if (generated && generated->kind == V8_CODE_OPTIMIZED && !query->is_return_address &&
        query->pc - code->start > MAX_OPTIMIZED_ENTRY_SIZE) {
        if (v8->process->arch->analyse(query, rule))
            return true;
        is_in_frame = true;
    }
    struct frame_rule layouts[ARCH_MAX_FRAME_LAYOUTS];
    if (!is_in_frame || !v8->process->arch->frame_layouts(query->pc, layouts))
        return false;
    /* Where calls leave their address in a register, baseline code begins with a prologue of the usual kind.
     */
    if (generated && !v8->process->arch->entry_rule.saved_count &&
        query->pc - code->start < V8_BASELINE_ENTRY_SIZE)
        return false;
    *rule = layouts[0];
    return true;
}

static enum own_step return_to(const struct arch *arch, uint64_t pc, uint64_t sp, struct registers *caller)
{
    caller->pc = pc;
    caller->known &= arch->callee_saved;
    registers_set(caller, arch->stack_pointer, sp);
    return OWN_STEP_RETURNED;
}

static bool is_in_baseline_entry(struct v8 *v8, uint64_t address)
{
    const struct v8_code *code = v8_find_generated(v8, space_find(v8->context->space, address), address);
    return code && code->kind == V8_CODE_BASELINE && address - code->start <= V8_BASELINE_ENTRY_SIZE;
}

/*
 * Until the frame is built, the function's return address is on top of the stack, or lies beneath the
 * builtin's own or the pushed frame pointer. No slot of a built frame holds an address of code.
 */
static enum own_step leave_baseline_entry(struct v8 *v8, const struct own_step_query *query,
                                          struct registers *caller)
{
    const struct arch *arch = v8->process->arch;
    uint64_t sp = query->registers->value[arch->stack_pointer], words[2];
    if (query->in_call || !arch->entry_rule.saved_count ||
        !registers_has(query->registers, arch->frame_pointer) ||
        query->registers->value[arch->frame_pointer] == sp ||
        !memory_read(query->stack, sp, words, sizeof words))
        return OWN_STEP_DECLINED;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (space_find(v8->context->space, words[i]) && !is_in_baseline_entry(v8, words[i]))
            return return_to(arch, words[i], sp + (i + 1) * V8_WORD, caller);
    }
    return OWN_STEP_DECLINED;
}

/* On x86-64 it keeps the accumulator between its return address and the frame that it builds for a call. */
static enum own_step leave_baseline_switch(struct v8 *v8, const struct own_step_query *query,
                                           struct registers *caller)
{
    const struct arch *arch = v8->process->arch;
    struct {
        uint64_t frame_pointer, accumulator, return_address;
    } record;
    if (!query->in_call || !arch->entry_rule.saved_count)
        return OWN_STEP_DECLINED;
    if (!registers_has(query->registers, arch->frame_pointer))
        return OWN_STEP_NEEDS_REGISTER;
    uint64_t address = query->registers->value[arch->frame_pointer];
    if (!memory_read(query->stack, address, &record, sizeof record) ||
        space_find(v8->context->space, record.accumulator) ||
        !space_find(v8->context->space, record.return_address))
        return OWN_STEP_DECLINED;
    return_to(arch, record.return_address, address + sizeof record, caller);
    registers_set(caller, arch->frame_pointer, record.frame_pointer);
    return OWN_STEP_RETURNED;
}

/*
 * It first saves all registers below its return address, and has no frame pointer of its own. Then it takes
 * the optimised frame off the stack and keeps the link to the caller in the heap, so the stack is cut off.
 */
static enum own_step leave_deoptimizer(struct v8 *v8, const struct own_step_query *query,
                                       struct registers *caller)
{
    const struct arch *arch = v8->process->arch;
    if (!registers_has(query->registers, arch->frame_pointer))
        return OWN_STEP_NEEDS_REGISTER;
    uint64_t sp = query->registers->value[arch->stack_pointer], word;
    uint64_t end = MIN(query->registers->value[arch->frame_pointer], sp + MAX_SAVED_BY_DEOPTIMIZER);
    for (; sp < end && memory_read_word(query->stack, sp, V8_WORD, &word); sp += V8_WORD) {
        const struct v8_code *code = v8_find_generated(v8, space_find(v8->context->space, word), word - 1);
        if (code && code->kind == V8_CODE_OPTIMIZED && word - code->start > code->exits)
            return return_to(arch, word, sp + V8_WORD, caller);
    }
    return OWN_STEP_FAILED;
}

enum own_step v8_step(struct runtime *runtime, const struct own_step_query *query, struct registers *caller)
{
    struct v8 *v8 = v8_of(runtime);
    const struct v8_builtin *builtin = v8_builtin_of(v8, query->identity);
    if (builtin && builtin->kind == V8_BUILTIN_DEOPTIMIZER)
        return leave_deoptimizer(v8, query, caller);
    if (builtin && builtin->kind == V8_BUILTIN_BASELINE_SWITCH)
        return leave_baseline_switch(v8, query, caller);
    return leave_baseline_entry(v8, query, caller);
}
