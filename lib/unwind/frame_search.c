#include "unwind/frame_search.h"

enum { MAX_CANDIDATES = 32, MAX_FRAME_SIZE = 8 << 20, MAX_PROBED_FRAMES = 1 << 20 };

static bool reaches_root(struct stepper *stepper, const struct cursor *start, uint64_t *missing_address)
{
    struct cursor frames[2] = {*start};
    enum stop_reason reason = STOP_NO_PROGRESS;
    for (unsigned i = 0; i < MAX_PROBED_FRAMES && step(stepper, &frames[i & 1], &frames[~i & 1], &reason);
         i++)
        if (frames[~i & 1].is_doubtful)
            return false;
    if (reason == STOP_NEEDS_STACK)
        *missing_address = stepper->missing_address;
    return reason == STOP_ROOT;
}

/* 0 for a call through a pointer, or a signal, which may lead anywhere. */
static uint64_t callee_of(const struct stepper *stepper, const struct cursor *caller)
{
    struct memory *memory = &space_process(stepper->addresses->space)->memory;
    uint64_t callee = caller->info->callee, slot, target;
    bool is_stub = callee && stepper->arch->find_stub_slot(memory, callee, &slot) &&
                   memory_read_word(memory, slot, stepper->arch->word_size, &target);
    return is_stub ? target : callee;
}

static bool could_be_frame_record(struct stepper *stepper, const struct frame_rule *rule, uint64_t pointer)
{
    for (unsigned i = 0; i < rule->saved_count; i++) {
        uint64_t value, slot = pointer + (uint64_t)((int64_t)rule->cfa_offset + rule->saved_offset[i]);
        if (rule->saved_register[i] == rule->return_register)
            return !memory_read_word(stepper->stack, slot, stepper->arch->word_size, &value) || value > 4096;
    }
    return true;
}

bool frame_search(struct stepper *stepper, const struct cursor *frame, struct cursor *caller)
{
    const struct arch *arch = stepper->arch;
    const struct frame_rule *rule = frame->info->table_rule.kind == RULE_OFFSETS
                                        ? &frame->info->table_rule
                                        : address_analyse(stepper->addresses, frame->info, false);
    struct code_range function;
    if (!rule || rule->kind != RULE_OFFSETS || registers_has(&frame->registers, rule->cfa_register) ||
        !address_function(stepper->addresses, frame->info, &function))
        return false;

    struct cursor trial = *frame, candidate;
    uint64_t sp = frame->registers.value[arch->stack_pointer], missing_address = 0;
    uint64_t generation = space_generation(stepper->addresses->space);
    unsigned candidates = 0;
    bool found = false;
    for (uint64_t pointer = sp; pointer - sp < MAX_FRAME_SIZE && candidates < MAX_CANDIDATES;
         pointer += arch->word_size) {
        if (!could_be_frame_record(stepper, rule, pointer))
            continue;
        registers_set(&trial.registers, rule->cfa_register, pointer);
        stepper->missing_address = 0;
        bool stepped = step_by_guess(stepper, &trial, rule, &candidate);
        if (generation != space_generation(stepper->addresses->space))
            return false;
        if (stepper->missing_address) {
            missing_address = stepper->missing_address;
            break;
        }
        if (!stepped)
            continue;
        /* Dead frames leave return addresses behind, so a call to this very function beats a nearer one. */
        uint64_t callee = callee_of(stepper, &candidate);
        bool is_exact = callee == function.start;
        if (!is_exact && (found || (callee && !frame->info->identity)))
            continue;
        candidates++;
        if (!reaches_root(stepper, &candidate, &missing_address))
            continue;
        *caller = candidate;
        found = true;
        if (is_exact)
            break;
    }
    stepper->missing_address = missing_address;
    return found;
}
