#include "arch/analysis/accessor.h"

enum { MAX_INSTRUCTIONS = 96 };

struct value {
    enum { VALUE_UNKNOWN, VALUE_CONSTANT, VALUE_ARGUMENT, VALUE_STACK } kind;
    uint64_t number;
};

static struct value operand(const struct arch *arch, const struct value *values,
                            const struct accessor_step *step)
{
    struct value value = step->base < REGISTER_COUNT ? values[step->base] : (struct value){VALUE_CONSTANT, 0};
    value.number += step->offset;
    if (arch->word_size == 4)
        value.number = (uint32_t)value.number;
    return value;
}

/* Unoptimised code puts its argument in a slot of its frame, and loads it from there. */
struct spill {
    uint8_t base;
    uint64_t offset;
    struct value value;
};

static void follow_spill(struct spill *spill, const struct value *values, struct accessor_step *step,
                         struct value *value)
{
    if (step->kind == STEP_STORE && value->kind == VALUE_UNKNOWN && step->stored < REGISTER_COUNT &&
        values[step->stored].kind == VALUE_ARGUMENT && spill->value.kind == VALUE_UNKNOWN) {
        *spill = (struct spill){.base = step->base, .offset = step->offset, .value = values[step->stored]};
    } else if (step->kind == STEP_LOAD && spill->value.kind != VALUE_UNKNOWN && step->base == spill->base &&
               step->offset == spill->offset) {
        step->kind = STEP_ADD;
        *value = spill->value;
    }
}

void accessor_read(const struct arch *arch, const struct accessor_decoder *decoder, struct memory *code,
                   uint64_t function, struct accessor *accessor)
{
    *accessor = (struct accessor){0};
    struct value values[REGISTER_COUNT] = {0};
    struct spill spill = {0};
    bool is_pushed = decoder->argument == ACCESSOR_NO_REGISTER;
    if (is_pushed)
        values[arch->stack_pointer].kind = VALUE_STACK;
    else
        values[decoder->argument].kind = VALUE_ARGUMENT;
    for (int i = 0; i < MAX_INSTRUCTIONS && accessor->load_count < ACCESSOR_MAX_LOADS; i++) {
        struct accessor_step step = {.target = ACCESSOR_NO_REGISTER, .base = ACCESSOR_NO_REGISTER};
        if (!decoder->decode(code, function, &step))
            return;
        function += step.size;
        if (step.kind == STEP_RETURN) {
            accessor->returns_field_address = values[decoder->result].kind == VALUE_ARGUMENT;
            accessor->field_offset = values[decoder->result].number;
            return;
        }
        struct value value = operand(arch, values, &step);
        follow_spill(&spill, values, &step, &value);
        if (step.kind == STEP_LOAD && value.kind == VALUE_STACK) {
            step.kind = STEP_ADD;
            value = (struct value){.kind = value.number == arch->word_size ? VALUE_ARGUMENT : VALUE_UNKNOWN};
        }
        if (step.kind == STEP_LOAD && value.kind != VALUE_UNKNOWN)
            accessor->loads[accessor->load_count++] =
                (struct accessor_load){value.number, step.load_size, value.kind == VALUE_ARGUMENT};
        uint32_t clobbered = step.kind == STEP_CALL
                                 ? ~(arch->callee_saved | REGISTER_BIT(arch->stack_pointer))
                                 : step.clobbered;
        for (unsigned number = 0; number < REGISTER_COUNT; number++)
            if (clobbered & REGISTER_BIT(number))
                values[number].kind = VALUE_UNKNOWN;
        if (step.target < REGISTER_COUNT)
            values[step.target] = step.kind == STEP_ADD ? value : (struct value){0};
    }
}
