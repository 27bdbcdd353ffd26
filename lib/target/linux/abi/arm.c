/* 32-bit ARM processes, for a 32-bit or a 64-bit unspool. */
#include "target/linux/abi/arm.h"

#if defined(__arm__) || defined(__aarch64__)

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/arm/arm.h"
#include "target/linux/proc/procfs.h"

enum { NUMBER_REGISTER = 7, THUMB_CALL = 0xdf00 };

struct user_registers {
    uint32_t r[ARM_PC + 1], status, first_argument;
};

static bool is_call_at(struct memory *memory, uint32_t address, bool thumb)
{
    uint64_t bits;
    return memory_read_word(memory, address, thumb ? 2 : 4, &bits) &&
           (thumb ? bits == THUMB_CALL : (bits & 0x0fffffff) == 0x0f000000);
}

static void set_all(struct registers *registers, const uint32_t values[ARM_PC], uint64_t pc)
{
    *registers = (struct registers){.pc = pc};
    for (unsigned number = 0; number < ARM_PC; number++)
        registers_set(registers, number, values[number]);
}

static bool restart(pid_t pid, pid_t tid, struct memory *memory, struct user_registers user)
{
    /* The 32-bit kernel keeps the last call's number, and marks an entry that was no call with -1. */
    struct call last;
    if (user.first_argument == UINT32_MAX || !procfs_read_call(pid, tid, &last) ||
        (last.number != NO_CALL && last.number != user.r[NUMBER_REGISTER]))
        return false;
    struct failed_call call = {.pid = pid,
                               .tid = tid,
                               .memory = memory,
                               .name = system_call_name(CALLS_ARM, user.r[NUMBER_REGISTER]),
                               .first_argument = user.first_argument,
                               .kernel_confirms = last.number != NO_CALL,
                               .sp = user.r[ARM_SP],
                               .context = user.r,
                               .context_size = sizeof user.r};
    if (!arm_prepare_restart(&call))
        return false;
    user.r[0] = user.first_argument;
    user.r[ARM_PC] -= user.status & ARM_STATUS_THUMB ? 2 : 4;
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&user, sizeof user}) == 0;
}

static bool inspect(pid_t pid, pid_t tid, struct memory *memory, bool may_restart,
                    struct stopped_thread *thread)
{
    /* With room to spare, so that the larger set of a thread that has become 64-bit shows. */
    struct user_registers room[2], *user = room;
    struct iovec set = {room, sizeof room};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set) != 0 || set.iov_len != sizeof *user)
        return false;
    bool thumb = user->status & ARM_STATUS_THUMB;
    uint32_t pc = user->r[ARM_PC];
    *thread = (struct stopped_thread){.call.number = NO_CALL};
    set_all(&thread->registers, user->r, pc | thumb);

    /* A call that the kernel will resume has been rewound already. */
    bool has_ended = is_call_at(memory, pc - (thumb ? 2 : 4), thumb);
    if (!has_ended && !is_call_at(memory, pc, thumb))
        return true;
    thread->call.number = user->r[NUMBER_REGISTER];
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        thread->call.arguments[i] = i == 0 && has_ended ? user->first_argument : user->r[i];
    thread->result = has_ended ? (int32_t)user->r[0] : 0;
    thread->was_restarted = may_restart && thread->result == -EINTR && restart(pid, tid, memory, *user);
    return true;
}

static void registers_of_blocked(const struct blocked_thread *thread, struct memory *memory,
                                 struct registers *registers)
{
    *registers = (struct registers){.pc = arm_complete_pc(memory, thread->pc)};
    registers_set(registers, ARM_SP, thread->sp);
    for (unsigned i = 1; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        registers_set(registers, i, thread->call.arguments[i]);
}

/* A sample has no status register. */
static void registers_of_perf_sample(const uint64_t *values, struct registers *registers)
{
    *registers = (struct registers){.pc = (uint32_t)values[ARM_PC], .lacks_mode = true};
    for (unsigned number = 0; number < ARM_PC; number++)
        registers_set(registers, number, (uint32_t)values[number]);
}

/*
 * The 32-bit kernel switches floating point on in a trap, during which the pc is 2 or 4 bytes on. That
 * matters in the midst of a Thumb instruction, and after a vpush or vpop.
 */
static bool may_be_ahead(struct memory *memory, uint64_t pc)
{
    enum { FIRST_VFP = 0xec00, PAST_VFP = 0xef00, VPUSH = 0xed2d, VPOP = 0xecbd, HIGH_REGISTERS = 0x40 };
    uint16_t halves[2];
    if (!memory_read(memory, pc - sizeof halves, halves, sizeof halves))
        return false;
    unsigned first = halves[0] & ~HIGH_REGISTERS;
    return (halves[1] >= FIRST_VFP && halves[1] < PAST_VFP) || first == VPUSH || first == VPOP;
}

const struct abi abi_arm = {
    .arch = &arch_arm,
    .calls = CALLS_ARM,
    .inspect = inspect,
    .registers_of_blocked = registers_of_blocked,
    .perf_register_mask = (1 << (ARM_PC + 1)) - 1,
    .registers_of_perf_sample = registers_of_perf_sample,
    .may_be_ahead = may_be_ahead,
};

#ifdef __arm__
const struct abi *abi_for_elf(uint16_t machine, unsigned word_size)
{
    return machine == EM_ARM && word_size == 4 ? &abi_arm : NULL;
}
#endif

#endif
