#include "target/linux/abi/x86.h"

#ifdef __x86_64__

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "base/multiplexed_calls.h"
#include "base/util.h"

enum { CODE_SEGMENT_32 = 0x23, CODE_SEGMENT_64 = 0x33, ERESTARTNOHAND = 514, RESUME_FLAG = 1 << 16 };

static void read_call(const struct user_regs_struct *user, struct stopped_thread *thread)
{
    thread->call =
        (struct call){.number = MAX((int64_t)user->orig_rax, (int64_t)NO_CALL),
                      .arguments = {user->rdi, user->rsi, user->rdx, user->r10, user->r8, user->r9}};
    thread->result = (int64_t)user->rax;
}

/* The kernel has put the arguments back where `int 0x80` takes them, however the vDSO entered it. */
static void read_32_bit_call(const struct user_regs_struct *user, struct memory *memory,
                             struct stopped_thread *thread)
{
    struct call *call = &thread->call;
    *call = (struct call){.number = MAX((int32_t)user->orig_rax, (int32_t)NO_CALL),
                          .arguments = {user->rbx, user->rcx, user->rdx, user->rsi, user->rdi, user->rbp}};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = (uint32_t)call->arguments[i];
    multiplexed_call_unpack(CALLS_X86, memory, &call->number, call->arguments);
    thread->result = (int32_t)user->rax;
}

bool x86_inspect_call(pid_t tid, enum call_abi expected, struct memory *memory, bool may_restart,
                      struct user_regs_struct *user, struct stopped_thread *thread)
{
    if (ptrace(PTRACE_GETREGS, tid, NULL, user) != 0 ||
        (user->cs != CODE_SEGMENT_64 && user->cs != CODE_SEGMENT_32))
        return false;
    enum call_abi calls = user->cs == CODE_SEGMENT_64 ? CALLS_X86_64 : CALLS_X86;
    if (calls == CALLS_X86_64)
        read_call(user, thread);
    else
        read_32_bit_call(user, memory, thread);
    /* The processor sets this for a fault, so that the instruction can be tried again. */
    thread->is_in_fault = user->eflags & RESUME_FLAG;
    /* The kernel decides on restarts after the stop, so this one word is the whole repair. */
    thread->was_restarted =
        may_restart && thread->result == -EINTR &&
        (system_call_traits(system_call_name(calls, thread->call.number)) & CALL_FAILS_ON_STOP) &&
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)-ERESTARTNOHAND) == 0;
    return calls == expected;
}

#endif
