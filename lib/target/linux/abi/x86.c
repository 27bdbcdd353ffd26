/* 32-bit x86 processes, for a 64-bit unspool. */
#include "target/linux/abi/x86.h"

#ifdef __x86_64__

#include <asm/perf_regs.h>
#include <sys/user.h>

#include "arch/x86/x86.h"

static void set_all(struct registers *registers, uint64_t pc, const uint64_t values[I386_EDI + 1])
{
    *registers = (struct registers){.pc = (uint32_t)pc};
    for (unsigned number = I386_EAX; number <= I386_EDI; number++)
        registers_set(registers, number, (uint32_t)values[number]);
}

static bool inspect(pid_t pid, pid_t tid, struct memory *memory, bool may_restart,
                    struct stopped_thread *thread)
{
    (void)pid;
    struct user_regs_struct user;
    if (!x86_inspect_call(tid, CALLS_X86, memory, may_restart, &user, thread))
        return false;
    set_all(&thread->registers, user.rip,
            (uint64_t[]){user.rax, user.rcx, user.rdx, user.rbx, user.rsp, user.rbp, user.rsi, user.rdi});
    return true;
}

/* Six arguments take every register that a call preserves, so a thread in a system call hides none. */
static void registers_of_blocked(const struct blocked_thread *thread, struct memory *memory,
                                 struct registers *registers)
{
    (void)memory;
    static const uint8_t argument_registers[CALL_ARGUMENTS] = {I386_EBX, I386_ECX, I386_EDX,
                                                               I386_ESI, I386_EDI, I386_EBP};
    *registers = (struct registers){.pc = (uint32_t)thread->pc};
    registers_set(registers, I386_ESP, (uint32_t)thread->sp);
    for (size_t i = 0; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        registers_set(registers, argument_registers[i], (uint32_t)thread->packed.arguments[i]);
}

static void registers_of_perf_sample(const uint64_t *values, struct registers *registers)
{
    set_all(registers, values[PERF_REG_X86_IP],
            (uint64_t[]){values[PERF_REG_X86_AX], values[PERF_REG_X86_CX], values[PERF_REG_X86_DX],
                         values[PERF_REG_X86_BX], values[PERF_REG_X86_SP], values[PERF_REG_X86_BP],
                         values[PERF_REG_X86_SI], values[PERF_REG_X86_DI]});
}

const struct abi abi_x86 = {
    .arch = &arch_x86,
    .calls = CALLS_X86,
    .tells_faults = true,
    .inspect = inspect,
    .registers_of_blocked = registers_of_blocked,
    .perf_register_mask = (1 << (PERF_REG_X86_IP + 1)) - 1,
    .registers_of_perf_sample = registers_of_perf_sample,
};

#endif
