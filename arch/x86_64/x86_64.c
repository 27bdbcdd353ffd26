#include "arch/x86_64/x86_64.h"

#include <string.h>

#include "arch/analysis/function_sweep.h"
#include "base/reader.h"
#include "base/util.h"

enum {
    ELF_MACHINE_X86_64 = 62,
    DIRECT_CALL_SIZE = 5,
    LONGEST_CALL_SIZE = 7,        /* Without prefixes, which change nothing here. */
    CONTEXT_REGISTERS_OFFSET = 40 /* uc_mcontext in Linux's ucontext_t. */
};

/* The size of the `call r/m64` at the start of the bytes, or 0. */
static size_t indirect_call_size(const uint8_t *bytes, size_t size)
{
    if (size < 2 || bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2)
        return 0;
    unsigned mod = bytes[1] >> 6, base = bytes[1] & 7;
    if (mod == 3)
        return 2;
    bool has_index = base == 4;
    if (has_index && size < 3)
        return 0;
    if (has_index)
        base = bytes[2] & 7;
    size_t displacement = mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
    return 2 + has_index + displacement;
}

bool x86_64_follows_call(struct memory *code, uint64_t return_address, uint64_t *callee)
{
    uint8_t bytes[LONGEST_CALL_SIZE];
    size_t size = sizeof bytes;
    while (size >= 2 && !memory_read(code, return_address - size, bytes, size))
        size--; /* The call may be the first thing in its mapping. */

    /* Read backwards, the same bytes can be both kinds of call. The callee is then left open. */
    *callee = 0;
    for (size_t length = 2; length <= size; length++)
        if (indirect_call_size(bytes + size - length, length) == length)
            return true;
    if (size < DIRECT_CALL_SIZE || bytes[size - DIRECT_CALL_SIZE] != 0xe8)
        return false;
    struct reader distance = reader_over(bytes + size - 4, 4);
    *callee = return_address + (uint64_t)reader_signed(&distance, 4);
    return true;
}

static size_t frame_layouts(uint64_t pc, struct frame_rule rules[ARCH_MAX_FRAME_LAYOUTS])
{
    (void)pc;
    rules[0] = (struct frame_rule){
        .kind = RULE_OFFSETS,
        .cfa_register = X86_RBP,
        .cfa_offset = 16,
        .return_register = X86_RETURN_ADDRESS,
        .lost = X86_CALLEE_SAVED,
    };
    rule_save(rules, X86_RETURN_ADDRESS, -8);
    rule_save(rules, X86_RBP, -16);
    return 1;
}

static bool has_bytes(struct memory *code, uint64_t address, const uint8_t *expected, size_t size)
{
    uint8_t bytes[16];
    return memory_read(code, address, bytes, size) && memcmp(bytes, expected, size) == 0;
}

bool x86_64_is_padding(struct memory *code, uint64_t address)
{
    uint8_t bytes[2];
    return memory_read(code, address, bytes, sizeof bytes) &&
           (bytes[0] == 0x90 || bytes[0] == 0xcc || (bytes[0] == 0x0f && bytes[1] == 0x1f) ||
            (bytes[0] == 0x66 &&
             (bytes[1] == 0x90 || bytes[1] == 0x0f || bytes[1] == 0x2e || bytes[1] == 0x66)));
}

static bool find_signal_rule(struct memory *code, uint64_t pc, struct frame_rule *rule)
{
    /* rt_sigreturn's number into rax or eax, then `syscall`. The pc is on either, or within the call. */
    static const struct {
        uint8_t size, bytes[9];
    } trampolines[] = {
        {9, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}},
        {7, {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
        size_t size = trampolines[i].size;
        if (has_bytes(code, pc, trampolines[i].bytes, size) ||
            has_bytes(code, pc - (size - 2), trampolines[i].bytes, size) ||
            (has_bytes(code, pc - size, trampolines[i].bytes, size) && x86_64_is_padding(code, pc))) {
            *rule = (struct frame_rule){.kind = RULE_SIGNAL, .cfa_register = X86_RSP};
            return true;
        }
    }
    return false;
}

static bool read_signal_context(struct memory *stack, uint64_t address, struct registers *registers)
{
    static const uint8_t order[] = {X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15,
                                    X86_RDI, X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP};
    uint64_t saved[ARRAY_SIZE(order) + 1];
    if (!memory_read(stack, address + CONTEXT_REGISTERS_OFFSET, saved, sizeof saved))
        return false;
    registers->known = 0;
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        registers_set(registers, order[i], saved[i]);
    registers->pc = saved[ARRAY_SIZE(order)];
    return true;
}

static bool analyse(const struct code_query *query, struct frame_rule *rule)
{
    return x86_64_find_stub_rule(&x86_64_instructions, query, rule) ||
           analyse_code(&x86_64_instructions, query, rule);
}

static bool find_stub_slot(struct memory *code, uint64_t address, uint64_t *slot)
{
    enum { ENDBR64 = 0xfa1e0ff3, BND = 0xf2, JUMP_THROUGH_RIP = 0x25ff };
    uint64_t at = address, bytes;
    if (memory_read_word(code, at, 4, &bytes) && bytes == ENDBR64)
        at += 4;
    if (memory_read_word(code, at, 1, &bytes) && bytes == BND)
        at++;
    if (!memory_read_word(code, at, 6, &bytes) || (bytes & 0xffff) != JUMP_THROUGH_RIP)
        return false;
    *slot = at + 6 + (uint64_t)(int32_t)(bytes >> 16);
    return true;
}

static bool find_function(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end)
{
    return sweep_find_function(&x86_64_instructions, code, pc, start, end);
}

const struct arch arch_x86_64 = {
    .name = "x86-64",
    .elf_machine = ELF_MACHINE_X86_64,
    .word_size = 8,
    .stack_pointer = X86_RSP,
    .frame_pointer = X86_RBP,
    .return_address = X86_RETURN_ADDRESS,
    .arguments = {X86_RDI, X86_RSI, X86_RDX},
    .callee_saved = X86_CALLEE_SAVED,
    .entry_rule =
        {
            .kind = RULE_OFFSETS,
            .cfa_register = X86_RSP,
            .cfa_offset = 8,
            .return_register = X86_RETURN_ADDRESS,
            .saved_count = 1,
            .saved_register = {X86_RETURN_ADDRESS},
            .saved_offset = {-8},
        },
    .exception_registers = REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RDX),
    .instructions = &x86_64_instructions,
    .analyse = analyse,
    .follows_call = x86_64_follows_call,
    .find_stub_slot = find_stub_slot,
    .frame_layouts = frame_layouts,
    .find_signal_rule = find_signal_rule,
    .read_signal_context = read_signal_context,
    .find_references = x86_64_find_references,
    .find_function = find_function,
};
