#include "target/linux/abi/x86.h"

#ifdef __x86_64__

#include <asm/perf_regs.h>
#include <elf.h>
#include <sys/user.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };

static void set_all(struct registers *registers, uint64_t pc, const uint64_t values[R15 + 1])
{
    *registers = (struct registers){.pc = pc};
    for (unsigned number = RAX; number <= R15; number++)
        registers_set(registers, number, values[number]);
}

static bool inspect(pid_t pid, pid_t tid, struct memory *memory, bool may_restart,
                    struct stopped_thread *thread)
{
    (void)pid;
    struct user_regs_struct user;
    if (!x86_inspect_call(tid, CALLS_X86_64, memory, may_restart, &user, thread))
        return false;
    set_all(&thread->registers, user.rip,
            (uint64_t[]){user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                         user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15});
    return true;
}

static void registers_of_blocked(const struct blocked_thread *thread, struct memory *memory,
                                 struct registers *registers)
{
    (void)memory;
    static const uint8_t argument_registers[CALL_ARGUMENTS] = {RDI, RSI, RDX, R10, R8, R9};
    *registers = (struct registers){.pc = thread->pc};
    registers_set(registers, RSP, thread->sp);
    /* vfork keeps its return address in one of these. */
    for (size_t i = 0; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        registers_set(registers, argument_registers[i], thread->call.arguments[i]);
}

static void registers_of_perf_sample(const uint64_t *values, struct registers *registers)
{
    /* ax bx cx dx si di bp sp ip, then r8 to r15. */
    set_all(registers, values[8],
            (uint64_t[]){values[0], values[3], values[2], values[1], values[4], values[5], values[6],
                         values[7], values[9], values[10], values[11], values[12], values[13], values[14],
                         values[15], values[16]});
}

const struct abi *abi_for_elf(uint16_t machine, unsigned word_size)
{
    static const struct abi abi = {
        .arch = &arch_x86_64,
        .calls = CALLS_X86_64,
        .tells_faults = true,
        .inspect = inspect,
        .registers_of_blocked = registers_of_blocked,
        .perf_register_mask = ((1 << (PERF_REG_X86_IP + 1)) - 1) | 0xff << PERF_REG_X86_R8,
        .registers_of_perf_sample = registers_of_perf_sample,
    };
    if (machine == EM_386 && word_size == 4)
        return &abi_x86;
    return machine == EM_X86_64 && word_size == 8 ? &abi : NULL;
}

#endif
