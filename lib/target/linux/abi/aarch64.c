#include "target/linux/abi/arm.h"

#ifdef __aarch64__

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/aarch64/aarch64.h"
#include "target/linux/proc/procfs.h"

enum { NUMBER_REGISTER = 8, PC = AARCH64_SP + 1 };

struct user_registers {
    uint64_t x[PC + 1], status;
};

/*
 * The bits that NT_ARM_PAC_MASK would give. They are the same in every process, and a blocked thread or a
 * perf sample has no stop at which to ask. xpaclri does nothing where there is no pointer authentication.
 */
static uint64_t signature_mask(void)
{
    const uint64_t all = (UINT64_C(1) << 55) - 1;
    register uint64_t link __asm__("x30") = all;
    __asm__("hint #7" : "+r"(link));
    return link == all ? 0 : ~link;
}

static void set_all(const uint64_t *values, struct registers *registers)
{
    *registers = (struct registers){.pc = values[PC], .signature_mask = signature_mask()};
    for (unsigned number = 0; number < PC; number++)
        registers_set(registers, number, values[number]);
}

static bool is_call_at(struct memory *memory, uint64_t address)
{
    uint64_t bits;
    return memory_read_word(memory, address, 4, &bits) && bits == 0xd4000001;
}

static bool set_call_number(pid_t tid, int number)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number}) == 0;
}

/*
 * The result has taken its register, and the kernel's copy is in no register set. /proc shows it while the
 * thread has a call number. Were we to die with that still set, it would matter only to a result of
 * -ERESTART*.
 */
static bool recover_first_argument(pid_t pid, pid_t tid, struct call *call)
{
    struct call shown;
    bool was_read = set_call_number(tid, (int)call->number) && procfs_read_call(pid, tid, &shown) &&
                    shown.number == call->number;
    set_call_number(tid, NO_CALL);
    if (was_read)
        call->arguments[0] = shown.arguments[0];
    return was_read;
}

static bool restart(pid_t pid, pid_t tid, struct memory *memory, struct user_registers user,
                    const struct call *call)
{
    struct failed_call failed = {.pid = pid,
                                 .tid = tid,
                                 .memory = memory,
                                 .name = system_call_name(CALLS_AARCH64, call->number),
                                 .first_argument = call->arguments[0],
                                 .sp = user.x[AARCH64_SP],
                                 .context = user.x,
                                 .context_size = sizeof user.x};
    if (!arm_prepare_restart(&failed))
        return false;
    user.x[0] = call->arguments[0];
    user.x[PC] -= 4;
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&user, sizeof user}) == 0;
}

static bool inspect(pid_t pid, pid_t tid, struct memory *memory, bool may_restart,
                    struct stopped_thread *thread)
{
    struct user_registers user;
    struct iovec set = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set) != 0 || set.iov_len != sizeof user)
        return false;
    *thread = (struct stopped_thread){.call.number = NO_CALL};
    set_all(user.x, &thread->registers);
    unsigned traits = system_call_traits(system_call_name(CALLS_AARCH64, (int64_t)user.x[NUMBER_REGISTER]));

    /* A call that the kernel will resume has been rewound already. */
    bool has_ended = is_call_at(memory, user.x[PC] - 4);
    if (!has_ended && !is_call_at(memory, user.x[PC]))
        return true;
    thread->call.number = (int64_t)user.x[NUMBER_REGISTER];
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        thread->call.arguments[i] = user.x[i];
    int64_t result = has_ended ? (int64_t)user.x[0] : 0;
    bool has_failed = may_restart && result == -EINTR && (traits & CALL_FAILS_ON_STOP);
    bool may_be_cut =
        result > 0 && result != (int64_t)user.x[2] && (traits & (CALL_SENDS | CALL_RECEIVES | CALL_BATCHES));
    if ((has_failed || may_be_cut) && recover_first_argument(pid, tid, &thread->call)) {
        thread->result = result;
        thread->was_restarted = has_failed && restart(pid, tid, memory, user, &thread->call);
    }
    return true;
}

static void registers_of_blocked(const struct blocked_thread *thread, struct memory *memory,
                                 struct registers *registers)
{
    (void)memory;
    *registers = (struct registers){.pc = thread->pc, .signature_mask = signature_mask()};
    registers_set(registers, AARCH64_SP, thread->sp);
    for (unsigned i = 1; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        registers_set(registers, i, thread->call.arguments[i]);
}

const struct abi *abi_for_elf(uint16_t machine, unsigned word_size)
{
    static const struct abi abi = {
        .arch = &arch_aarch64,
        .calls = CALLS_AARCH64,
        .inspect = inspect,
        .registers_of_blocked = registers_of_blocked,
        .perf_register_mask = (UINT64_C(1) << (PC + 1)) - 1,
        .registers_of_perf_sample = set_all,
    };
    if (machine == EM_ARM && word_size == 4)
        return &abi_arm;
    return machine == EM_AARCH64 && word_size == 8 ? &abi : NULL;
}

#endif
