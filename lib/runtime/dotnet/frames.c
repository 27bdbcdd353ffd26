#include "runtime/dotnet/frames.h"

#include "base/reader.h"

enum { DWARF_RSP = 7, DWARF_RETURN_ADDRESS = 16 };

/* UNWIND_CODE.UnwindOp. The last is the runtime's own. */
enum {
    PUSH_NONVOL,
    ALLOC_LARGE,
    ALLOC_SMALL,
    SET_FPREG,
    SAVE_NONVOL,
    SAVE_NONVOL_FAR,
    SAVE_XMM128 = 8,
    SAVE_XMM128_FAR,
    SET_FPREG_LARGE = 11
};
enum {
    VERSION_MASK = 7,
    IS_CHAINED = 4 << 3,
    SLOT_SIZE = 2,
    FRAME_OFFSET_UNIT = 16,
    MAX_FRAME_SIZE = 1 << 30
};

enum {
    REX = 0x40,
    REX_B = 0x41,
    REX_W = 0x48,
    PUSH_RBP = 0x55,
    POP = 0x58,
    POP_RBP = 0x5d,
    RET = 0xc3,
    CALL = 0xe8,
    JMP = 0xe9,
    JMP_SHORT = 0xeb,
    GROUP_5 = 0xff,
    GROUP_5_JMP = 4,
    MOD_REGISTER = 3,
    MAX_EPILOGUE_SIZE = 32
};

/* From the numbers that instructions use. */
static const uint8_t dwarf_numbers[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

/* While a rule is built, slots count from the CFA's register. This makes them count from the CFA. */
static bool finish_rule(struct frame_rule *rule, int64_t return_slot)
{
    if (llabs(return_slot) > MAX_FRAME_SIZE || !rule_save(rule, DWARF_RETURN_ADDRESS, (int32_t)return_slot))
        return false;
    rule->kind = RULE_OFFSETS;
    rule->return_register = DWARF_RETURN_ADDRESS;
    rule->cfa_offset = (int32_t)return_slot + CLR_WORD;
    for (unsigned i = 0; i < rule->saved_count; i++)
        rule->saved_offset[i] = (int32_t)((int64_t)rule->saved_offset[i] - rule->cfa_offset);
    return true;
}

/* The JIT marks a tail call through a register with REX.W, to tell it from a switch. */
static bool leaves_function(struct reader code, uint64_t pc, const struct code_block *block)
{
    uint8_t opcode = reader_u8(&code), prefix = 0;
    if (opcode == JMP || opcode == JMP_SHORT) {
        uint64_t distance = (uint64_t)reader_signed(&code, opcode == JMP ? sizeof(int32_t) : 1);
        uint64_t target = pc + code.position + distance;
        /* A jump to the very start is a tail call, unless there is no frame, when either reading is right. */
        return !code.failed && (target <= block->start || target >= block->end);
    }
    if ((opcode & 0xf0) == REX) {
        prefix = opcode;
        opcode = reader_u8(&code);
    }
    uint8_t operand = reader_u8(&code);
    return opcode == RET || (opcode == GROUP_5 && (operand >> 3 & 7) == GROUP_5_JMP &&
                             (operand >> 6 != MOD_REGISTER || (prefix & REX_W) == REX_W));
}

/* Unwind data describes only prologues. It stays true until the first pop of an epilogue. */
static bool find_epilogue_rule(const struct code_block *block, const struct code_query *query,
                               struct frame_rule *rule)
{
    uint8_t bytes[MAX_EPILOGUE_SIZE];
    struct reader code = reader_over(bytes, query->code->read(query->code, query->pc, bytes, sizeof bytes));
    *rule = (struct frame_rule){.cfa_register = DWARF_RSP};
    for (int32_t slot = 0;; slot += CLR_WORD) {
        struct reader before = code;
        unsigned opcode = reader_u8(&code), high = opcode == REX_B ? 8 : 0;
        if (high)
            opcode = reader_u8(&code);
        if ((opcode & ~7U) != POP)
            return leaves_function(before, query->pc, block) && finish_rule(rule, slot);
        if (!rule_save(rule, dwarf_numbers[high + (opcode & 7)], slot))
            return false;
    }
}

/* The operand in the slots after a code, in bytes. */
static int64_t read_operand(struct reader *codes, unsigned operation, unsigned info)
{
    switch (operation) {
    case PUSH_NONVOL:
    case SET_FPREG:
        return 0;
    case ALLOC_SMALL:
        return (int64_t)(info + 1) * CLR_WORD;
    case ALLOC_LARGE:
        return info ? reader_u32(codes) : (int64_t)reader_u16(codes) * CLR_WORD;
    case SAVE_NONVOL:
    case SAVE_XMM128:
        return (int64_t)reader_u16(codes) * CLR_WORD;
    case SAVE_NONVOL_FAR:
    case SAVE_XMM128_FAR:
        return reader_u32(codes);
    case SET_FPREG_LARGE:
        return (int64_t)reader_u32(codes) * FRAME_OFFSET_UNIT;
    default:
        codes->failed = true;
        return 0;
    }
}

/* Undoes those steps of the prologue that have been done. The codes list them from the last back. */
static bool find_body_rule(struct memory *memory, const struct code_block *block, uint64_t pc,
                           struct frame_rule *rule)
{
    struct {
        uint8_t version_and_flags, prologue_size, slot_count, frame;
    } header;
    uint8_t bytes[UINT8_MAX * SLOT_SIZE];
    if (!memory_read(memory, block->unwind_info, &header, sizeof header) ||
        (header.version_and_flags & (VERSION_MASK | IS_CHAINED)) != 1 ||
        !memory_read(memory, block->unwind_info + sizeof header, bytes,
                     (size_t)header.slot_count * SLOT_SIZE))
        return false;
    struct reader codes = reader_over(bytes, (size_t)header.slot_count * SLOT_SIZE);
    *rule = (struct frame_rule){.cfa_register = DWARF_RSP};
    int64_t bottom = 0, top = 0;
    while (reader_remaining(&codes)) {
        unsigned done_at = reader_u8(&codes), both = reader_u8(&codes), operation = both & 15,
                 info = both >> 4;
        int64_t operand = read_operand(&codes, operation, info);
        if (done_at > pc - block->start)
            continue;
        if (operation == PUSH_NONVOL) {
            codes.failed |= !rule_save(rule, dwarf_numbers[info], (int32_t)top);
            top += CLR_WORD;
        } else if (operation == ALLOC_SMALL || operation == ALLOC_LARGE) {
            top += operand;
        } else if (operation == SAVE_NONVOL || operation == SAVE_NONVOL_FAR) {
            codes.failed |= !rule_save(rule, dwarf_numbers[info], (int32_t)(bottom + operand));
        } else if (operation == SET_FPREG || operation == SET_FPREG_LARGE) {
            rule->cfa_register = dwarf_numbers[header.frame & 15];
            top = bottom =
                -(operation == SET_FPREG ? (int64_t)(header.frame >> 4) * FRAME_OFFSET_UNIT : operand);
        }
    }
    return !codes.failed && finish_rule(rule, top);
}

bool clr_frames_find_rule(struct clr *clr, const struct code_block *block, const struct code_query *query,
                          struct frame_rule *rule)
{
    return (!query->is_return_address && find_epilogue_rule(block, query, rule)) ||
           find_body_rule(&clr->remote.memory, block, query->pc, rule);
}

enum own_step clr_frames_leave_stub(struct space *space, const struct own_step_query *query,
                                    struct registers *caller)
{
    enum { MAX_PUSHED_WORDS = 4 };
    struct process *process = space_process(space);
    uint64_t sp = query->registers->value[DWARF_RSP], word, callee;
    for (int i = 0; i <= MAX_PUSHED_WORDS && !query->in_call; i++, sp += CLR_WORD) {
        if (!memory_read_word(query->stack, sp, CLR_WORD, &word))
            return OWN_STEP_FAILED;
        /* The word on top may point into code so new that its mapping is not listed yet. */
        if ((!i || space_find(space, word)) && process->arch->follows_call(&process->memory, word, &callee)) {
            caller->pc = word;
            caller->known &= process->arch->callee_saved;
            registers_set(caller, DWARF_RSP, sp + CLR_WORD);
            return OWN_STEP_RETURNED;
        }
    }
    return query->in_call ? OWN_STEP_DECLINED : OWN_STEP_FAILED;
}

/* CallSignalHandlerWrapper, whose frame is the red zone, two words, and perhaps one for alignment. */
bool clr_frames_is_fault(struct clr *clr, const struct registers *frame, const struct registers *caller)
{
    enum { SMALLER_FRAME = 128 + 2 * CLR_WORD };
    struct {
        uint8_t push, call, distance[4], pop, ret;
    } code;
    uint64_t size = caller->value[DWARF_RSP] - frame->value[DWARF_RSP];
    return (size == SMALLER_FRAME || size == SMALLER_FRAME + CLR_WORD) &&
           memory_read(&clr->remote.memory, frame->pc - offsetof(__typeof__(code), pop), &code,
                       sizeof code) &&
           code.push == PUSH_RBP && code.call == CALL && code.pop == POP_RBP && code.ret == RET;
}
