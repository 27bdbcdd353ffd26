#include "object/elf/cfi.h"

#include <dwarf.h>

#include "base/util.h"
#include "object/elf/expression.h"

/* Where a row keeps a register. With no operations, it is unchanged or undefined. */
struct location {
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
};

static bool find_location(Dwarf_Frame *row, unsigned number, struct location *location)
{
    return dwarf_frame_register(row, (int)number, location->room, &location->operations, &location->count) ==
           0;
}

static bool is_undefined(const struct location *location)
{
    return !location->count && location->operations;
}

static bool is_cfa_offset(const struct location *location, int32_t *offset)
{
    const Dwarf_Op *operations = location->operations;
    if (location->count > 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        (location->count == 2 && operations[1].atom != DW_OP_plus_uconst))
        return false;
    int64_t wide = location->count == 2 ? (int64_t)operations[1].number : 0;
    *offset = (int32_t)wide;
    return *offset == wide;
}

static bool convert_cfa(Dwarf_Frame *row, struct frame_rule *rule)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(row, &operations, &count) != 0 || count != 1 || operations[0].atom != DW_OP_bregx ||
        operations[0].number >= REGISTER_COUNT)
        return false;
    rule->cfa_register = (uint8_t)operations[0].number;
    rule->cfa_offset = (int32_t)operations[0].number2;
    return rule->cfa_offset == (int64_t)operations[0].number2;
}

static bool convert_registers(Dwarf_Frame *row, const struct arch *arch, struct frame_rule *rule)
{
    uint32_t wanted = arch->callee_saved | REGISTER_BIT(rule->return_register);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (!(wanted & REGISTER_BIT(number)) && number != arch->stack_pointer)
            continue;
        struct location location;
        int32_t offset;
        if (!find_location(row, number, &location))
            return false;
        /* "Undefined" counts as unchanged, since libdw's defaults leave out x86-64's rbx. */
        if (!location.count)
            continue;
        if (number == arch->stack_pointer) {
            bool is_cfa = location.count == 2 && location.operations[0].atom == DW_OP_call_frame_cfa &&
                          location.operations[1].atom == DW_OP_stack_value;
            if (!is_cfa)
                return false;
        } else if (!is_cfa_offset(&location, &offset) || !rule_save(rule, number, offset)) {
            return false;
        }
    }
    return true;
}

/* The integer registers that the row keeps in the frame, though calls need not preserve them. */
static uint32_t find_extra_saves(Dwarf_Frame *row, const struct arch *arch, int32_t *first_offset)
{
    uint32_t saved = 0;
    for (unsigned number = 0; number < arch->return_address; number++) {
        struct location location;
        int32_t offset;
        if (!(arch->callee_saved & REGISTER_BIT(number)) && find_location(row, number, &location) &&
            location.count && is_cfa_offset(&location, number ? &offset : first_offset))
            saved |= REGISTER_BIT(number);
        if (!saved)
            break;
    }
    return saved;
}

/* longjmp and setcontext describe their buffer as if it were a frame, with the registers above the CFA. */
static bool describes_other_context(Dwarf_Frame *row, const struct arch *arch, const struct frame_rule *rule)
{
    struct location location;
    int32_t offset;
    return !((arch->callee_saved | REGISTER_BIT(arch->stack_pointer)) & REGISTER_BIT(rule->cfa_register)) &&
           find_location(row, (unsigned)__builtin_ctz(arch->callee_saved), &location) && location.count &&
           is_cfa_offset(&location, &offset) && offset >= 0;
}

bool cfi_find_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct frame_rule *rule)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &row) != 0)
        return false;
    bool is_signal_frame;
    int column = dwarf_frame_info(row, NULL, NULL, &is_signal_frame);
    struct location return_address;
    if (column < 0 || column >= REGISTER_COUNT || !find_location(row, (unsigned)column, &return_address))
        return false;
    *rule = (struct frame_rule){.kind = RULE_OFFSETS, .return_register = (uint8_t)column};
    if (is_undefined(&return_address)) {
        rule->kind = RULE_ROOT;
        return true;
    }
    int32_t exception_offset = 0;
    bool has_plain_cfa = !is_signal_frame && convert_cfa(row, rule);
    bool delivers_exception = has_plain_cfa && arch->exception_registers &&
                              find_extra_saves(row, arch, &exception_offset) == arch->exception_registers;
    if (has_plain_cfa && describes_other_context(row, arch, rule))
        *rule = (struct frame_rule){.kind = RULE_HANDOVER};
    else if (!has_plain_cfa || !convert_registers(row, arch, rule))
        *rule = (struct frame_rule){.kind = delivers_exception ? RULE_HANDOVER : RULE_EXPRESSION};
    else if (delivers_exception) /* This one save is enough to mark the rule. */
        rule_save(rule, 0, exception_offset);
    return true;
}

/* `frame_end` is where the slots of this frame must lie below. */
static void recover_register(const struct expression_context *context, const struct location *location,
                             uint64_t frame_end, unsigned number, struct registers *caller)
{
    uint64_t value;
    bool is_value;
    bool is_known = expression_evaluate(context, location->operations, location->count, &value, &is_value);
    /* As a realigned frame is left, gcc's rules go on using rbp after it has been restored. */
    if (is_known && !is_value && value >= frame_end)
        return;
    if (is_known && (is_value || memory_read_word(context->memory, value, context->word_size, &value)))
        registers_set(caller, number, value);
    else
        caller->known &= ~REGISTER_BIT(number);
}

bool cfi_evaluate(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct memory *stack,
                  struct registers *registers, bool *interrupted)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    Dwarf_Op *operations;
    size_t count;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &row) != 0 ||
        dwarf_frame_cfa(row, &operations, &count) != 0)
        return false;
    int column = dwarf_frame_info(row, NULL, NULL, interrupted);

    struct registers callee = *registers;
    /* x86's return-address column doubles as its pc, which the PLT's rule reads. */
    if (!registers_has(&callee, arch->return_address) && arch->entry_rule.saved_count)
        registers_set(&callee, arch->return_address, callee.pc);
    struct expression_context context = {.registers = &callee, .memory = stack, .word_size = arch->word_size};
    bool is_value;
    if (!expression_evaluate(&context, operations, count, &context.cfa, &is_value))
        return false;

    struct registers caller = *registers;
    registers_set(&caller, arch->stack_pointer, context.cfa);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct location location;
        bool is_in_frame = !*interrupted && number == arch->frame_pointer;
        if (find_location(row, number, &location) && location.count)
            recover_register(&context, &location, is_in_frame ? context.cfa : UINT64_MAX, number, &caller);
    }
    if (!registers_has(&caller, (unsigned)column) || !registers_has(&caller, arch->stack_pointer))
        return false;
    caller.pc = caller.value[column] & ~caller.signature_mask;
    caller.known &= ~REGISTER_BIT(column);
    if (!*interrupted)
        caller.known &= arch->callee_saved | REGISTER_BIT(arch->stack_pointer);
    *registers = caller;
    return true;
}
