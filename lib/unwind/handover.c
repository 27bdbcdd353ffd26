#include "unwind/handover.h"

#include "arch/analysis/last_calls.h"

enum {
    MAX_UNWINDER_FRAME_SIZE = 8192,
    /* In the frame of an UNWIND_WRAPPER (libgcc/config/arm/libunwind.S): sp, lr and pc end its phase2_vrs. */
    WRAPPER_SP_OFFSET = 60,
    WRAPPER_FRAME_SIZE = 72,
};

static bool saves_exception(const struct arch *arch, const struct frame_rule *rule)
{
    for (unsigned i = 0; rule->kind == RULE_OFFSETS && i < rule->saved_count; i++)
        if (arch->exception_registers & REGISTER_BIT(rule->saved_register[i]))
            return true;
    return false;
}

enum handover handover_find(struct address_cache *cache, const struct address_info *info)
{
    const struct arch *arch = space_process(cache->space)->arch;
    enum handover shown =
        arch->find_handover ? arch->find_handover(&cache->code, info->pc, info->in_call) : HANDOVER_NONE;
    if (info->table_rule.kind == RULE_HANDOVER || shown == HANDOVER_UNDER_WAY)
        return HANDOVER_UNDER_WAY;
    /* uw_install_context is the last two calls: the one that overwrites the frame, and a hook for debuggers.
     */
    enum last_call last =
        saves_exception(arch, &info->table_rule)
            ? find_last_empty_call(arch->instructions, &cache->code, info->pc, info->in_call)
            : LAST_CALL_IS_FAR;
    /* After those, the handler's address is stored over the return address of some caller. */
    if (last != LAST_CALL_IS_FAR)
        return last == LAST_CALL_IS_NEXT ? HANDOVER_REWRITES_SAVED_REGISTERS : HANDOVER_UNDER_WAY;
    return shown;
}

/*
 * The frame holds a struct _Unwind_Context for itself (this_context, in libgcc/unwind.inc), whose `cfa` is
 * followed by its `ra`. The caller's other registers are gone.
 */
static bool find_own_context(struct stepper *stepper, const struct frame_rule *rule,
                             struct registers *registers)
{
    const struct arch *arch = stepper->arch;
    stepper->lacked_register = !registers_has(registers, rule->cfa_register);
    uint64_t sp = registers->value[arch->stack_pointer];
    uint64_t cfa = registers->value[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
    if (stepper->lacked_register || cfa - sp > MAX_UNWINDER_FRAME_SIZE)
        return false;
    for (uint64_t place = sp, word, previous = 0, callee; place < cfa;
         place += arch->word_size, previous = word) {
        if (!memory_read_word(&stepper->memory, place, arch->word_size, &word))
            return false;
        registers->pc = word & ~registers->signature_mask;
        if (previous == cfa && space_find(stepper->addresses->space, registers->pc) &&
            arch->follows_call(&stepper->addresses->code, registers->pc, &callee)) {
            registers->known = 0;
            registers_set(registers, arch->stack_pointer, cfa);
            return true;
        }
    }
    return false;
}

/* The first step of the unwinder changes sp or lr there. Until then pc equals lr. */
static bool read_untouched_wrapper(struct stepper *stepper, struct registers *registers)
{
    struct {
        uint32_t sp, lr, pc;
    } pushed;
    unsigned sp = stepper->arch->stack_pointer;
    if (!registers_has(registers, sp) ||
        !memory_read(&stepper->memory, registers->value[sp] + WRAPPER_SP_OFFSET, &pushed, sizeof pushed) ||
        pushed.sp != registers->value[sp] + WRAPPER_FRAME_SIZE || pushed.lr != pushed.pc)
        return false;
    registers->pc = pushed.lr;
    registers->known &= stepper->arch->callee_saved;
    registers_set(registers, sp, pushed.sp);
    return true;
}

bool handover_find_caller(struct stepper *stepper, const struct address_info *info,
                          struct registers *registers)
{
    if (info->handover == HANDOVER_REWRITES_SAVED_REGISTERS)
        return find_own_context(stepper, &info->table_rule, registers);
    return info->handover == HANDOVER_REWRITES_PUSHED_REGISTERS && read_untouched_wrapper(stepper, registers);
}
