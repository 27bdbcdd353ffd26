#include "runtime/mono/faults.h"

#include <string.h>

#include "runtime/mono/arch/mono_arch.h"

enum {
    HANDLER_LOCALS = 128, /* The most that the handler keeps beside its copy of the context. */
    SEARCH_DEPTH = 8192,  /* Its callees keep copies too, which outlast the changes to its own. */
    MAX_PADDING = 32,
};

struct recovery {
    const struct arch *arch;
    const struct mono_arch *mono;
    struct space *space;
    struct memory *stack;
    struct registers *registers;
    unsigned context_size;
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
    uint64_t context = sp + recovery->mono->fault_context_offset;
    uint64_t gap =
        context_sp(recovery, context) - (context + recovery->context_size + recovery->mono->red_zone);
    return gap < MAX_PADDING && load_context(recovery, context);
}

/* The copy of the stack ends at the leaf. */
static size_t copied_depth(const struct recovery *recovery, uint64_t sp)
{
    size_t depth = 0;
    uint8_t byte;
    for (size_t step = SEARCH_DEPTH / 2; step >= recovery->arch->word_size; step /= 2)
        depth += memory_read(recovery->stack, sp - depth - step, &byte, 1) ? step : 0;
    return depth;
}

/* Ordinary frames of the handler's size come here in every walk, so the stack is read in one piece. */
static bool find_copy_below(const struct recovery *recovery, uint64_t sp)
{
    const struct mono_arch *mono = recovery->mono;
    uint8_t bytes[SEARCH_DEPTH];
    size_t size = copied_depth(recovery, sp);
    if (!memory_read(recovery->stack, sp - size, bytes, size))
        return false;
    for (size_t depth = recovery->context_size; depth <= size + mono->context_sp;
         depth += recovery->arch->word_size) {
        uint32_t gap;
        memcpy(&gap, bytes + size + mono->context_sp - depth, sizeof gap);
        gap -= (uint32_t)sp;
        if (gap <= UINT8_MAX && memchr(mono->fault_gaps, (int)gap, MONO_MAX_FAULT_GAPS) &&
            context_sp(recovery, sp - depth) == sp + gap && load_context(recovery, sp - depth))
            return true;
    }
    return false;
}

/* The handler for a signal stack is given the context, and leaves sp alone. The other skips the red zone. */
static bool takes_context(const struct recovery *recovery, uint64_t pc)
{
    const struct region *region = space_find(recovery->space, pc);
    struct object *object = region && region->module ? region->module->object : NULL;
    struct code_range function;
    struct accessor accessor = {0};
    if (object && object->ops->find_function(object, pc - region->bias, &function))
        accessor_read(recovery->arch, recovery->mono->accessors, &space_process(recovery->space)->memory,
                      function.start + region->bias, &accessor);
    for (size_t i = 0; i < accessor.load_count; i++)
        if (accessor.loads[i].from_argument && accessor.loads[i].where == recovery->mono->context_pc)
            return true;
    return false;
}

bool mono_recover_fault(struct space *space, const struct registers *frame, bool is_stray, bool is_mono_4,
                        struct memory *stack, struct registers *caller)
{
    const struct arch *arch = space_process(space)->arch;
    const struct mono_arch *mono = mono_arch_for(arch);
    struct recovery recovery = {.arch = arch,
                                .mono = mono,
                                .space = space,
                                .stack = stack,
                                .registers = caller,
                                .context_size = is_mono_4 && mono->mono_4_context_size
                                                    ? mono->mono_4_context_size
                                                    : mono->context_size};
    uint64_t sp = caller->value[arch->stack_pointer], frame_size = sp - frame->value[arch->stack_pointer];
    if (mono->fault_fakes_call && find_copy_above(&recovery, sp))
        return true;
    if (mono->has_fault_trampoline)
        return false;
    if (frame_size - recovery.context_size <= HANDLER_LOCALS && find_copy_below(&recovery, sp))
        return true;
    if (!mono->fault_fakes_call || !is_stray)
        return false;
    /* The handler has not copied the context yet. In a method's body sp is aligned, so nothing else moved it.
     */
    caller->value[arch->stack_pointer] += takes_context(&recovery, frame->pc) ? 0 : mono->red_zone;
    return true;
}
