#include "object/elf/expression.h"

#include <dwarf.h>

#include "base/reader.h"

enum { STACK_SIZE = 64, MAX_STEPS = 1000 };

struct machine {
    const struct expression_context *context;
    uint64_t stack[STACK_SIZE];
    size_t depth;
    bool failed, is_value;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_SIZE)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = machine->context->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    machine->failed |= below_top >= machine->depth;
    return machine->failed ? 0 : machine->stack[machine->depth - 1 - below_top];
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= !machine->failed;
    return value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    const struct registers *registers = machine->context->registers;
    if (number < REGISTER_COUNT && registers_has(registers, (unsigned)number))
        push(machine, registers->value[number] + offset);
    else
        machine->failed = true;
}

static void dereference(struct machine *machine, uint64_t size)
{
    uint64_t address = pop(machine), value = 0;
    machine->failed = machine->failed || size > sizeof value ||
                      !memory_read_word(machine->context->memory, address, (size_t)size, &value);
    push(machine, value);
}

static uint64_t apply_binary(struct machine *machine, uint8_t atom)
{
    unsigned bits = (unsigned)machine->context->word_size * 8;
    uint64_t right = pop(machine), left = pop(machine);
    int64_t signed_left = sign_extend(left, bits), signed_right = sign_extend(right, bits);
    switch (atom) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return signed_left < signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    default:
        machine->failed = true;
        return 0;
    }
}

/* Takes the top `count` entries and puts them back with the top one lowest. */
static void rotate(struct machine *machine, size_t count)
{
    uint64_t top = peek(machine, 0);
    peek(machine, count - 1);
    for (size_t i = 1; i <= count && !machine->failed; i++)
        machine->stack[machine->depth - i] = i == count ? top : machine->stack[machine->depth - i - 1];
}

static void execute(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_regx:
    case DW_OP_reg0 ... DW_OP_reg31:
        machine->is_value = true;
        return push_register(machine, atom == DW_OP_regx ? operation->number : (uint64_t)atom - DW_OP_reg0,
                             0);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->context->cfa);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + operation->number);
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_not:
        return push(machine, ~pop(machine));
    case DW_OP_deref:
        return dereference(machine, machine->context->word_size);
    case DW_OP_deref_size:
        return dereference(machine, operation->number);
    case DW_OP_dup:
        return push(machine, peek(machine, 0));
    case DW_OP_over:
        return push(machine, peek(machine, 1));
    case DW_OP_pick:
        return push(machine, peek(machine, operation->number));
    case DW_OP_swap:
        return rotate(machine, 2);
    case DW_OP_rot:
        return rotate(machine, 3);
    case DW_OP_drop:
        pop(machine);
        return;
    case DW_OP_stack_value:
        machine->is_value = true;
        return;
    case DW_OP_nop:
        return;
    default:
        return push(machine, apply_binary(machine, atom));
    }
}

static size_t branch_target(const Dwarf_Op *operations, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + (uint64_t)(int16_t)branch->number;
    size_t index = 0;
    while (index < count && operations[index].offset != offset)
        index++;
    return index;
}

bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations, size_t count,
                         uint64_t *result, bool *is_value)
{
    struct machine machine = {.context = context, .failed = count > MAX_STEPS};
    for (size_t index = 0, steps = 0; index < count && !machine.failed; steps++) {
        const Dwarf_Op *operation = &operations[index++];
        if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
            execute(&machine, operation);
        else if (operation->atom == DW_OP_skip || pop(&machine))
            index = branch_target(operations, count, operation);
        machine.failed |= steps == MAX_STEPS;
    }
    *result = pop(&machine);
    *is_value = machine.is_value;
    return !machine.failed;
}
