#include "runtime/mono/jit/unwind_ops.h"

#include "base/reader.h"

enum {
    OP_ADVANCE_1 = 0x02,
    OP_ADVANCE_2 = 0x03,
    OP_ADVANCE_4 = 0x04,
    OP_OFFSET_EXTENDED = 0x05,
    OP_SAME_VALUE = 0x08,
    OP_REMEMBER = 0x0a,
    OP_RESTORE = 0x0b,
    OP_CFA = 0x0c,
    OP_CFA_REGISTER = 0x0d,
    OP_CFA_OFFSET = 0x0e,
    OP_OFFSET_SIGNED = 0x11,
    OP_EPILOGUE = 0x1c,
    OP_ADVANCE = 0x40,
    OP_OFFSET = 0x80,
    MAX_FRAME = 1 << 28,
};

struct row {
    uint64_t cfa_register, cfa_offset;
    uint32_t saved;
    int32_t offsets[REGISTER_COUNT];
};

struct machine {
    const struct arch *arch;
    struct reader ops;
    struct row row, remembered;
    uint64_t position, epilogue;
};

static void note_save(struct machine *machine, uint64_t number, int64_t words)
{
    if (number >= REGISTER_COUNT || words < -MAX_FRAME / 8 || words > MAX_FRAME / 8)
        return;
    machine->row.saved |= REGISTER_BIT(number);
    machine->row.offsets[number] = (int32_t)(-words * machine->arch->word_size);
}

static bool run_register_op(struct machine *machine, uint8_t op)
{
    struct reader *ops = &machine->ops;
    uint64_t number = reader_uleb128(ops);
    if (op == OP_OFFSET_EXTENDED || op == OP_OFFSET_SIGNED)
        note_save(machine, number,
                  op == OP_OFFSET_SIGNED ? reader_sleb128(ops) : (int64_t)reader_uleb128(ops));
    else if (op == OP_SAME_VALUE)
        machine->row.saved &= number < REGISTER_COUNT ? ~REGISTER_BIT(number) : UINT32_MAX;
    else if (op == OP_CFA || op == OP_CFA_REGISTER)
        machine->row.cfa_register = number;
    else
        return false;
    if (op == OP_CFA)
        machine->row.cfa_offset = reader_uleb128(ops);
    return true;
}

static bool run_op(struct machine *machine)
{
    struct reader *ops = &machine->ops;
    uint8_t op = reader_u8(ops);
    if ((op & 0xc0) == OP_ADVANCE)
        machine->position += op & 0x3f;
    else if ((op & 0xc0) == OP_OFFSET)
        note_save(machine, op & 0x3f, (int64_t)reader_uleb128(ops));
    else if (op >= OP_ADVANCE_1 && op <= OP_ADVANCE_4)
        machine->position += reader_unsigned(ops, (size_t)1 << (op - OP_ADVANCE_1));
    else if (op == OP_CFA_OFFSET)
        machine->row.cfa_offset = reader_uleb128(ops);
    else if (op == OP_REMEMBER)
        machine->remembered = machine->row;
    else if (op == OP_RESTORE)
        machine->row = machine->remembered;
    else if (op == OP_EPILOGUE)
        machine->position = machine->epilogue ? machine->epilogue : UINT64_MAX;
    else
        return run_register_op(machine, op);
    return true;
}

bool mono_ops_rule(const struct arch *arch, const uint8_t *ops, size_t size, uint64_t offset,
                   uint64_t epilogue, struct frame_rule *rule)
{
    struct machine machine = {.arch = arch, .ops = reader_over(ops, size), .epilogue = epilogue};
    machine.row.cfa_register = machine.remembered.cfa_register = REGISTER_COUNT;
    while (machine.position <= offset && reader_remaining(&machine.ops))
        if (!run_op(&machine) || machine.ops.failed)
            return false;
    const struct row *row = &machine.row;
    if (row->cfa_register >= REGISTER_COUNT || row->cfa_offset > MAX_FRAME)
        return false;
    *rule = (struct frame_rule){.kind = RULE_OFFSETS,
                                .cfa_register = (uint8_t)row->cfa_register,
                                .cfa_offset = (int32_t)row->cfa_offset,
                                .return_register = arch->return_address};
    uint32_t wanted = row->saved & (arch->callee_saved | REGISTER_BIT(arch->return_address));
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((wanted & REGISTER_BIT(number)) && !rule_save(rule, number, row->offsets[number]))
            return false;
    return true;
}
