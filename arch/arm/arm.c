#include "arch/arm/arm.h"

#include "base/util.h"

enum {
    ELF_MACHINE_ARM = 40,
    SIGNAL_REGISTERS_OFFSET = 32, /* Of r0 in Linux's ucontext_t. */
    SIGNAL_INFO_SIZE = 128,       /* Comes before the context where the handler takes three arguments. */
    PROLOGUE_REACH = 128 * 1024,
    MAX_PROLOGUES = 2,
    CALL_EXIT = 1,
    CALL_SIGRETURN = 119,
    CALL_RT_SIGRETURN = 173,
};

/* A frame whose pointer leads to the caller's, and to the return address, at these distances. */
static struct frame_rule chain(unsigned pointer, int32_t previous_offset, int32_t return_offset)
{
    struct frame_rule rule = {
        .kind = RULE_OFFSETS,
        .cfa_register = (uint8_t)pointer,
        .cfa_offset = return_offset + 4,
        .return_register = ARM_LR,
        /* Other registers may have been pushed first, so the CFA is only a lower bound for the caller's sp.
         */
        .lost = ARM_CALLEE_SAVED | REGISTER_BIT(ARM_SP),
    };
    rule_save(&rule, ARM_LR, -4);
    rule_save(&rule, pointer, previous_offset - rule.cfa_offset);
    return rule;
}

/* gcc's Thumb code points r7 at the frame's locals, which makes no chain: only analysis can follow that. */
static size_t frame_layouts(uint64_t pc, struct frame_rule rules[ARCH_MAX_FRAME_LAYOUTS])
{
    if (arm_is_thumb(pc)) {
        rules[0] = chain(ARM_THUMB_FP, 0, 4); /* clang */
        rules[1] = chain(ARM_FP, 0, 4);       /* clang -mframe-chain=aapcs */
        return 2;
    }
    rules[0] = chain(ARM_FP, -4, 0);   /* gcc */
    rules[1] = chain(ARM_FP, 0, 4);    /* clang */
    rules[2] = chain(ARM_FP, -12, -4); /* gcc -mapcs-frame */
    return 3;
}

/* The size of the `mov r7, #N` that these halfwords begin with, if an svc follows it; or 0. */
static unsigned match_call(const uint16_t half[4], bool thumb, unsigned *number)
{
    bool is_short = thumb && half[0] >> 8 == 0x27;
    *number = half[thumb && !is_short] & 0xff;
    if (!thumb)
        return half[1] == 0xe3a0 && half[0] >> 8 == 0x70 && half[3] >> 8 == 0xef ? 4 : 0;
    if (is_short)
        return half[1] == 0xdf00 ? 2 : 0;
    return half[0] == 0xf04f && half[1] >> 8 == 0x07 && half[2] == 0xdf00 ? 4 : 0;
}

/* The number of the system call that two instructions at pc, or just before it, make; or 0. */
static unsigned call_made_at(struct memory *code, uint64_t pc, bool *is_past)
{
    uint16_t around[8] = {0}, *at = around + 4;
    bool thumb = arm_is_thumb(pc);
    if (code->read(code, arm_place(pc) - 8, around, sizeof around) <= 8)
        code->read(code, arm_place(pc), at, 8);
    for (unsigned back = 0, number; back <= 8; back += thumb ? 2 : 4) {
        unsigned size = match_call(at - back / 2, thumb, &number);
        *is_past = back == size + (thumb ? 2 : 4);
        if (size && (back == 0 || back == size || *is_past))
            return number;
    }
    return 0;
}

static bool find_signal_rule(struct memory *code, uint64_t pc, struct frame_rule *rule)
{
    bool is_past;
    unsigned number = call_made_at(code, pc, &is_past);
    if (number != CALL_SIGRETURN && number != CALL_RT_SIGRETURN)
        return false;
    *rule = (struct frame_rule){
        .kind = RULE_SIGNAL,
        .is_in_sigreturn = is_past,
        .cfa_register = ARM_SP,
        .cfa_offset = SIGNAL_REGISTERS_OFFSET + (number == CALL_RT_SIGRETURN ? SIGNAL_INFO_SIZE : 0),
    };
    return true;
}

static bool read_signal_context(struct memory *stack, uint64_t address, struct registers *registers)
{
    uint32_t saved[ARM_PC + 2]; /* The CPSR is last. */
    if (!memory_read(stack, address, saved, sizeof saved))
        return false;
    registers->known = 0;
    for (unsigned i = 0; i < ARM_PC; i++)
        registers_set(registers, i, saved[i]);
    registers->pc = saved[ARM_PC] | (saved[ARM_PC + 1] & ARM_STATUS_THUMB ? ARM_THUMB_BIT : 0);
    return true;
}

/* clone's child calls the thread's function through ip, and has nothing left to do but exit. */
static bool is_thread_start(struct memory *code, uint64_t return_address)
{
    bool thumb = arm_is_thumb(return_address);
    uint64_t place = arm_place(return_address), call;
    return call_made_at(code, return_address, &(bool){0}) == CALL_EXIT &&
           memory_read_word(code, place - 4, 4, &call) && (thumb ? call >> 16 == 0x47e0 : call == 0xe12fff3c);
}

/* A wrong guess at the prologue does no harm, since a quick answer needs an epilogue to agree with it. */
static bool analyse_from_near_prologue(struct code_query query, struct frame_rule *rule)
{
    uint64_t floor = query.pc - MIN(arm_place(query.pc), (uint64_t)PROLOGUE_REACH);
    query.function_start = query.pc;
    query.function_end = query.pc + PROLOGUE_REACH;
    for (unsigned i = 0; i < MAX_PROLOGUES; i++) {
        query.function_start = arm_find_prologue(query.code, query.function_start, floor);
        if (analyse_code(&arm_instructions, &query, rule))
            return true;
    }
    return false;
}

static bool analyse(const struct code_query *query, struct frame_rule *rule)
{
    if (query->is_return_address && is_thread_start(query->code, query->pc)) {
        *rule = (struct frame_rule){.kind = RULE_ROOT};
        return true;
    }
    if (!query->is_return_address && arm_frame_depends_on_flags(query->code, query->pc))
        return false;
    if (query->must_be_quick && !query->function_end)
        return analyse_from_near_prologue(*query, rule);
    /* Bounds from .debug_frame or a perf map have no Thumb bit. */
    struct code_query exact = *query;
    if (exact.function_end)
        exact.function_start = arm_place(query->function_start) | (query->pc & ARM_THUMB_BIT);
    return analyse_code(&arm_instructions, &exact, rule);
}

/* add ip, pc, #high << 20; add ip, ip, #middle << 12; ldr pc, [ip, #low]!; from Thumb, after bx pc. */
static bool find_stub_slot(struct memory *code, uint64_t address, uint64_t *slot)
{
    enum { BX_PC = 0x4778 };
    uint64_t start = arm_is_thumb(address) ? address + 3 : address, first;
    uint32_t words[3];
    if (arm_is_thumb(address) && (!memory_read_word(code, arm_place(address), 2, &first) || first != BX_PC))
        return false;
    if (!memory_read(code, start, words, sizeof words) || words[0] >> 8 != 0xe28fc6 ||
        words[1] >> 8 != 0xe28cca || words[2] >> 12 != 0xe5bcf)
        return false;
    *slot = start + 8 + ((words[0] & 0xff) << 20) + ((words[1] & 0xff) << 12) + (words[2] & 0xfff);
    return true;
}

/* __aeabi_read_tp, which begins with the address of the kernel's helper or with a read of the register. */
static bool is_called_anywhere(struct memory *code, uint64_t callee)
{
    uint64_t first;
    return memory_read_word(code, callee, 4, &first) && (first == 0xe3e00a0f || first == 0xee1d0f70);
}

const struct arch arch_arm = {
    .name = "ARM",
    .elf_machine = ELF_MACHINE_ARM,
    .word_size = 4,
    .stack_pointer = ARM_SP,
    .frame_pointer = ARM_FP,
    .return_address = ARM_LR,
    .arguments = {0, 1, 2},
    .callee_saved = ARM_CALLEE_SAVED,
    .mode_bits = ARM_THUMB_BIT,
    .entry_rule = {.kind = RULE_OFFSETS, .cfa_register = ARM_SP, .return_register = ARM_LR},
    .has_inexact_tables = true,
    .instructions = &arm_instructions,
    .analyse = analyse,
    .follows_call = arm_follows_call,
    .is_called_anywhere = is_called_anywhere,
    .find_stub_slot = find_stub_slot,
    .frame_layouts = frame_layouts,
    .find_signal_rule = find_signal_rule,
    .read_signal_context = read_signal_context,
    .complete_pc = arm_complete_pc,
    .find_handover = arm_find_handover,
    .find_references = arm_find_references,
    .find_function = arm_find_function,
};
