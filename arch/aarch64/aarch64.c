#include "arch/aarch64/aarch64.h"
#include "arch/analysis/function_sweep.h"

enum {
    ELF_MACHINE_AARCH64 = 183,
    /* In Linux's signal frame: a siginfo_t, the head of a ucontext_t and the fault's address come first. */
    SIGNAL_REGISTERS_OFFSET = 128 + 176 + 8,
};

static bool follows_call(struct memory *code, uint64_t return_address, uint64_t *callee)
{
    uint8_t bytes[4];
    struct instruction call = {0};
    if (return_address % 4 || !memory_read(code, return_address - 4, bytes, sizeof bytes) ||
        !aarch64_instructions.decode(code, return_address - 4, bytes, sizeof bytes, 0, &call))
        return false;
    *callee = call.flow == FLOW_CALL ? call.target : 0;
    return call.flow == FLOW_CALL || call.flow == FLOW_INDIRECT_CALL;
}

/* A frame record may lie anywhere in its frame, so this gives only a lower bound for the caller's sp. */
static size_t frame_layouts(uint64_t pc, struct frame_rule rules[ARCH_MAX_FRAME_LAYOUTS])
{
    (void)pc;
    rules[0] = (struct frame_rule){
        .kind = RULE_OFFSETS,
        .cfa_register = AARCH64_FP,
        .cfa_offset = 16,
        .return_register = AARCH64_LR,
        .lost = AARCH64_CALLEE_SAVED | REGISTER_BIT(AARCH64_SP),
    };
    rule_save(rules, AARCH64_LR, -8);
    rule_save(rules, AARCH64_FP, -16);
    return 1;
}

static bool find_signal_rule(struct memory *code, uint64_t pc, struct frame_rule *rule)
{
    const uint64_t trampoline = 0xd4000001d2801168; /* mov x8, #__NR_rt_sigreturn; svc #0 */
    for (uint64_t back = 0; back <= 8; back += 4) {
        uint64_t found;
        if (memory_read_word(code, pc - back, 8, &found) && found == trampoline) {
            *rule = (struct frame_rule){.kind = RULE_SIGNAL,
                                        .is_in_sigreturn = back == 8,
                                        .cfa_register = AARCH64_SP,
                                        .cfa_offset = SIGNAL_REGISTERS_OFFSET};
            return true;
        }
    }
    return false;
}

static bool read_signal_context(struct memory *stack, uint64_t address, struct registers *registers)
{
    uint64_t saved[AARCH64_SP + 2];
    if (!memory_read(stack, address, saved, sizeof saved))
        return false;
    for (unsigned i = 0; i <= AARCH64_SP; i++)
        registers_set(registers, i, saved[i]);
    registers->pc = saved[AARCH64_SP + 1];
    return true;
}

static bool analyse(const struct code_query *query, struct frame_rule *rule)
{
    return analyse_code(&aarch64_instructions, query, rule);
}

/* adrp x16, page; ldr x17, [x16, offset]; perhaps after bti c. */
static bool find_stub_slot(struct memory *code, uint64_t address, uint64_t *slot)
{
    uint32_t words[3];
    if (address % 4 || !memory_read(code, address, words, sizeof words))
        return false;
    size_t first = words[0] == 0xd503245f;
    uint32_t adrp = words[first], load = words[first + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return false;
    *slot = aarch64_formed_address(address + 4 * first, adrp) + (load >> 10 & 0xfff) * 8;
    return true;
}

/*
 * __builtin_eh_return ends with `add sp, sp, xN; ret`, after the table has given up the frame. The size of a
 * large frame is in x12 or above.
 */
static bool ends_exception_return(const uint32_t *at)
{
    const uint32_t ret = 0xd65f03c0, add_mask = 0xfff8ffff, add_low_register = 0x8b2063ff;
    return ((at[-1] & add_mask) == add_low_register && at[0] == ret) ||
           ((at[0] & add_mask) == add_low_register && at[1] == ret);
}

/* longjmp loads x19 to x22 from its buffer first, and runs straight on from there. */
static bool is_in_long_jump(const uint32_t *first, const uint32_t *at)
{
    const uint32_t load_x19_x20 = 0xa9405013, load_x21_x22 = 0xa9415815;
    for (const uint32_t *before = at - 1; before >= first && (*before >> 26 & 7) != 5 /* A branch. */;
         before--)
        if (before[0] == load_x19_x20 && before[1] == load_x21_x22)
            return true;
    return false;
}

static enum handover find_handover(struct memory *code, uint64_t pc, bool in_call)
{
    enum { REACH = 32 };
    uint32_t around[REACH + 2];
    return !in_call && memory_read(code, pc - REACH * sizeof *around, around, sizeof around) &&
                   (ends_exception_return(around + REACH) || is_in_long_jump(around, around + REACH))
               ? HANDOVER_UNDER_WAY
               : HANDOVER_NONE;
}

static bool find_function(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end)
{
    return sweep_find_function(&aarch64_instructions, code, pc, start, end);
}

const struct arch arch_aarch64 = {
    .name = "AArch64",
    .elf_machine = ELF_MACHINE_AARCH64,
    .word_size = 8,
    .stack_pointer = AARCH64_SP,
    .frame_pointer = AARCH64_FP,
    .return_address = AARCH64_LR,
    .arguments = {0, 1, 2},
    .callee_saved = AARCH64_CALLEE_SAVED,
    .entry_rule = {.kind = RULE_OFFSETS, .cfa_register = AARCH64_SP, .return_register = AARCH64_LR},
    .has_inexact_tables = true,
    .exception_registers = 0xf, /* x0 to x3 */
    .instructions = &aarch64_instructions,
    .analyse = analyse,
    .follows_call = follows_call,
    .find_stub_slot = find_stub_slot,
    .frame_layouts = frame_layouts,
    .find_signal_rule = find_signal_rule,
    .read_signal_context = read_signal_context,
    .find_handover = find_handover,
    .find_references = aarch64_find_references,
    .find_function = find_function,
};
