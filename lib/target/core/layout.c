#include "target/core/layout.h"

#include <string.h>

/* Linux's own numbers, which a host need not share. */
enum { LINUX_EINTR = 4, FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

static bool is_interruption(uint64_t error)
{
    return error == LINUX_EINTR || (error >= FIRST_RESTART_CODE && error <= LAST_RESTART_CODE);
}

/* The order of struct user_regs_struct. */
enum {
    R15,
    R14,
    R13,
    R12,
    RBP,
    RBX,
    R11,
    R10,
    R9,
    R8,
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    ORIG_RAX,
    RIP,
    CS,
    FLAGS,
    RSP
};

static void load_x86_64(const uint64_t *words, struct registers *registers)
{
    static const uint8_t by_dwarf_number[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
                                              R8,  R9,  R10, R11, R12, R13, R14, R15};
    registers->pc = words[RIP];
    for (unsigned number = 0; number < ARRAY_SIZE(by_dwarf_number); number++)
        registers_set(registers, number, words[by_dwarf_number[number]]);
}

static bool find_call_x86_64(const uint64_t *words, struct memory *code, struct registers *registers,
                             int64_t *number, uint64_t *arguments)
{
    (void)code, (void)registers;
    const uint64_t values[] = {words[RDI], words[RSI], words[RDX], words[R10], words[R8], words[R9]};
    *number = (int64_t)words[ORIG_RAX];
    memcpy(arguments, values, sizeof values);
    return *number >= 0 && is_interruption(-words[RAX]);
}

/* The order of struct user_regs_struct32, which begins with a call's arguments. */
enum { EBX, ECX, EDX, ESI, EDI, EBP, EAX, ORIG_EAX = 11, EIP, ESP = 15 };

static void load_x86(const uint64_t *words, struct registers *registers)
{
    static const uint8_t by_dwarf_number[] = {EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI};
    registers->pc = words[EIP];
    for (unsigned number = 0; number < ARRAY_SIZE(by_dwarf_number); number++)
        registers_set(registers, number, words[by_dwarf_number[number]]);
}

static bool find_call_x86(const uint64_t *words, struct memory *code, struct registers *registers,
                          int64_t *number, uint64_t *arguments)
{
    (void)code, (void)registers;
    *number = (int32_t)words[ORIG_EAX];
    memcpy(arguments, words, SYSTEM_CALL_ARGUMENTS * sizeof *words);
    return *number >= 0 && is_interruption((uint32_t)-words[EAX]);
}

/* On ARM the kernel has already moved pc back to a call that it means to restart. */
static bool is_in_call(struct memory *code, struct registers *registers, uint64_t instruction, size_t size,
                       bool has_failed)
{
    uint64_t pc = registers->pc & ~UINT64_C(1), bits;
    if (memory_read_word(code, pc, size, &bits) && bits == instruction) {
        registers->pc += size;
        return true;
    }
    return has_failed && memory_read_word(code, pc - size, size, &bits) && bits == instruction;
}

enum {
    AARCH64_NUMBER = 8,
    AARCH64_PC = 32,
    ARM_NUMBER = 7,
    ARM_PC = 15,
    ARM_STATUS = 16,
    ARM_THUMB_FLAG = 1 << 5
};
#define AARCH64_SVC 0xd4000001
#define ARM_SVC 0xef000000
#define THUMB_SVC 0xdf00

static void load_aarch64(const uint64_t *words, struct registers *registers)
{
    registers->pc = words[AARCH64_PC];
    for (unsigned number = 0; number < AARCH64_PC; number++)
        registers_set(registers, number, words[number]);
}

static bool find_call_aarch64(const uint64_t *words, struct memory *code, struct registers *registers,
                              int64_t *number, uint64_t *arguments)
{
    *number = (int64_t)words[AARCH64_NUMBER];
    memcpy(arguments, words, SYSTEM_CALL_ARGUMENTS * sizeof *words);
    return is_in_call(code, registers, AARCH64_SVC, 4, -words[0] == LINUX_EINTR);
}

static void load_arm(const uint64_t *words, struct registers *registers)
{
    registers->pc = words[ARM_PC] | ((words[ARM_STATUS] & ARM_THUMB_FLAG) != 0);
    for (unsigned number = 0; number < ARM_PC; number++)
        registers_set(registers, number, words[number]);
}

static bool find_call_arm(const uint64_t *words, struct memory *code, struct registers *registers,
                          int64_t *number, uint64_t *arguments)
{
    bool is_thumb = registers->pc & 1;
    *number = (int64_t)words[ARM_NUMBER];
    memcpy(arguments, words, SYSTEM_CALL_ARGUMENTS * sizeof *words);
    return is_in_call(code, registers, is_thumb ? THUMB_SVC : ARM_SVC, is_thumb ? 2 : 4,
                      (uint32_t)-words[0] == LINUX_EINTR);
}

#define NOTES_OF_64_BITS .thread_id = 32, .registers = 112, .pid = 24, .name = 40, .arguments = 56
#define NOTES_OF_32_BITS .thread_id = 24, .registers = 72, .pid = 12, .name = 28, .arguments = 44

const struct core_layout *core_layout_for(const struct arch *arch)
{
    static const struct core_layout layouts[] = {
        {.arch = &arch_x86_64,
         NOTES_OF_64_BITS,
         .register_count = 27,
         .load_registers = load_x86_64,
         .find_call = find_call_x86_64},
        {.arch = &arch_x86,
         NOTES_OF_32_BITS,
         .register_count = 17,
         .load_registers = load_x86,
         .find_call = find_call_x86},
        {.arch = &arch_aarch64,
         NOTES_OF_64_BITS,
         .register_count = 34,
         .load_registers = load_aarch64,
         .find_call = find_call_aarch64},
        {.arch = &arch_arm,
         NOTES_OF_32_BITS,
         .register_count = 18,
         .load_registers = load_arm,
         .find_call = find_call_arm},
    };
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (layouts[i].arch == arch)
            return &layouts[i];
    return NULL;
}
