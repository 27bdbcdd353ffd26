#include "runtime/mono/faults.h"

#include "arch/mono_arch.h"

enum {
    HANDLER_LOCALS = 128,      /* The most that the handler keeps beside its copy of the context. */
    SEARCH_DEPTH = 8192,       /* Its callees keep copies too, which outlast the changes to its own. */
    ALTERNATE_STACK_COPY = 32, /* From a signal stack, Mono puts the context this far above the fake call. */
    RED_ZONE = 128,
};

struct recovery {
    const struct arch *arch;
    const struct mono_arch *mono;
    struct space *space;
    struct memory *stack;
    struct registers *registers;
};

static uint64_t word_at(const struct recovery *recovery, uint64_t address)
{
    uint64_t value;
    return memory_read_word(recovery->stack, address, recovery->arch->word_size, &value) ? value : 0;
}

static unsigned dwarf_number(const struct mono_arch *mono, unsigned slot)
{
    return mono->context_numbers ? mono->context_numbers[slot] : slot;
}

static uint64_t context_sp(const struct recovery *recovery, uint64_t context)
{
    return word_at(recovery, context + recovery->mono->context_sp);
}

static bool load_context(const struct recovery *recovery, uint64_t context)
{
    const struct mono_arch *mono = recovery->mono;
    uint64_t pc = word_at(recovery, context + mono->context_pc);
    if (mono->fault_fakes_call ? pc != recovery->registers->pc : !space_find(recovery->space, pc))
        return false;
    recovery->registers->pc = pc;
    for (unsigned slot = 0; slot < mono->context_register_count; slot++)
        registers_set(
            recovery->registers, dwarf_number(mono, slot),
            word_at(recovery, context + mono->context_registers + slot * recovery->arch->word_size));
    return true;
}

static bool find_copy_above(const struct recovery *recovery, uint64_t sp)
{
    uint64_t context = sp + ALTERNATE_STACK_COPY;
    uint64_t gap = context_sp(recovery, context) - (context + recovery->mono->context_size + RED_ZONE);
    return gap < 32 && load_context(recovery, context);
}

static bool find_copy_below(const struct recovery *recovery, uint64_t sp)
{
    const struct mono_arch *mono = recovery->mono;
    for (uint64_t depth = mono->context_size; depth < SEARCH_DEPTH; depth += recovery->arch->word_size) {
        uint64_t gap = context_sp(recovery, sp - depth) - sp;
        if ((gap == mono->fault_gaps[0] || gap == mono->fault_gaps[1]) && load_context(recovery, sp - depth))
            return true;
    }
    return false;
}

bool mono_recover_fault(struct space *space, uint64_t handler_sp, struct memory *stack,
                        struct registers *registers)
{
    struct process *process = space_process(space);
    const struct arch *arch = process->arch;
    const struct mono_arch *mono = mono_arch_for(arch);
    struct recovery recovery = {arch, mono, space, stack, registers};
    uint64_t sp = registers->value[arch->stack_pointer], callee;
    if (mono->fault_fakes_call && find_copy_above(&recovery, sp))
        return true;
    if (sp - handler_sp - mono->context_size > HANDLER_LOCALS)
        return false;
    if (find_copy_below(&recovery, sp))
        return true;
    /* In a method's body sp is aligned, which settles the gap. */
    if (!mono->fault_fakes_call || process->has_ended ||
        arch->follows_call(&process->memory, registers->pc, &callee))
        return false;
    registers->value[arch->stack_pointer] += mono->fault_gaps[0];
    return true;
}
