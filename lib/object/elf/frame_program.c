#include "object/elf/frame_program.h"

#include <dwarf.h>

#include "base/util.h"

enum { MAX_REGISTER = 1024, MAX_REMEMBERED_ROWS = 64, KIND_MASK = 0xc0 };

/* r is a register, n a LEB128 number, b a block, and a digit so many bytes. No compiler uses set_loc. */
static const char *operands_of(uint8_t code)
{
    static const char *const operands[] = {
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rr",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "rn",
        [DW_CFA_def_cfa_register] = "r",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "rn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_MIPS_advance_loc8] = "8",
        [DW_CFA_GNU_window_save] = "", /* On AArch64, pointer authentication. */
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };
    if (code & KIND_MASK)
        return (code & KIND_MASK) == DW_CFA_offset ? "n" : "";
    return code < ARRAY_SIZE(operands) ? operands[code] : NULL;
}

static bool skip_operands(struct reader *program, const char *kinds)
{
    for (; *kinds; kinds++) {
        uint64_t number = *kinds <= '9' ? (uint64_t)(*kinds - '0') : reader_uleb128(program);
        if (*kinds == 'r' && number > MAX_REGISTER)
            return false;
        if (*kinds == 'b' || *kinds <= '9')
            reader_bytes(program, number);
    }
    return !program->failed;
}

bool frame_program_is_modest(struct reader program)
{
    for (unsigned remembered = 0; reader_remaining(&program);) {
        uint8_t code = reader_u8(&program);
        const char *operands = operands_of(code);
        /* libdw stops at what it does not know. */
        if (!operands)
            return code != DW_CFA_set_loc;
        remembered += code == DW_CFA_remember_state;
        remembered -= code == DW_CFA_restore_state && remembered;
        if (remembered > MAX_REMEMBERED_ROWS || !skip_operands(&program, operands))
            return false;
    }
    return true;
}
