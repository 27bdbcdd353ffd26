/* What it takes, on each architecture, to make a traced thread run a system call or a function. */
#pragma once

#include <sys/types.h>

#include "base/system_calls.h"
#include "space/process.h"

enum { INJECTION_MAX_REGISTERS = 40, INJECTION_ARGUMENTS = 4 };

/* Registers are given by their place in the NT_PRSTATUS set. */
struct injection_abi {
    uint8_t pc, sp, result, call_number;
    uint8_t seen_call_number; /* Where the number shows at a system call stop. */
    uint8_t link, status;     /* 0 where there is none to set. */
    uint8_t call_arguments[INJECTION_ARGUMENTS];
    bool pushes_arguments; /* A function takes its arguments on the stack. */
    enum call_abi calls;
    uint32_t trap, thumb_trap; /* The instruction that makes a system call. */
    uint8_t pc_past_trap;      /* At a stop. On ARM the kernel has already wound pc back. */
    bool must_confirm_call;    /* The kernel has taken the call's number before the stop. */
};

struct injected_registers {
    const struct injection_abi *abi;
    unsigned word;
    size_t size;
    uint8_t bytes[INJECTION_MAX_REGISTERS * 8];
};

const struct injection_abi *injection_abi_for(const struct arch *arch);
bool injection_is_futex(const struct injection_abi *abi, uint64_t number);
/* Whether it changes nothing outside a process of one thread. */
bool injection_is_harmless(const struct injection_abi *abi, uint64_t number);

bool injected_registers_load(const struct arch *arch, pid_t tid, struct injected_registers *registers);
bool injected_registers_store(pid_t tid, const struct injected_registers *registers);
uint64_t injected_register(const struct injected_registers *registers, unsigned index);

void injection_set_result(struct injected_registers *registers, int64_t result);

/* Points the registers at the system call instruction that the thread was stopped in. False where it was not.
 */
bool injection_set_system_call(struct injected_registers *registers, struct memory *code, uint64_t number,
                               const uint64_t arguments[INJECTION_ARGUMENTS]);
/* The function returns to address 0. Where there is no link register, the caller puts that at the new sp. */
void injection_set_call(struct injected_registers *registers, uint64_t function, uint64_t first,
                        uint64_t second, uint64_t sp);
/* Call at the stop on entry: 32-bit ARM's kernel resumes a call by its old number, whatever r7 now says. */
void injection_confirm_call(const struct injection_abi *abi, pid_t tid, uint64_t number);
