#include "target/linux/inject/injection.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define THUMB_STATE 0x20U
#define IF_THEN_STATE 0x0600fc00U

static const struct injection_abi x86_64 = {
    .pc = 16,
    .sp = 19,
    .result = 10,
    .call_number = 10,
    .seen_call_number = 15,
    .call_arguments = {14, 13, 12, 7},
    .calls = CALLS_X86_64,
    .trap = 0x050f, /* syscall */
    .pc_past_trap = 2,
};

static const struct injection_abi x86 = {
    .pc = 12,
    .sp = 15,
    .result = 6,
    .call_number = 6,
    .seen_call_number = 11,
    .call_arguments = {0, 1, 2, 3},
    .pushes_arguments = true,
    .calls = CALLS_X86,
    .trap = 0x80cd, /* int $0x80 */
    .pc_past_trap = 2,
};

static const struct injection_abi aarch64 = {
    .pc = 32,
    .sp = 31,
    .call_number = 8,
    .seen_call_number = 8,
    .link = 30,
    .call_arguments = {0, 1, 2, 3},
    .calls = CALLS_AARCH64,
    .trap = 0xd4000001, /* svc #0 */
};

static const struct injection_abi arm = {
    .pc = 15,
    .sp = 13,
    .call_number = 7,
    .seen_call_number = 7,
    .link = 14,
    .status = 16,
    .call_arguments = {0, 1, 2, 3},
    .calls = CALLS_ARM,
    .trap = 0xef000000, /* svc #0 */
    .thumb_trap = 0xdf00,
    .must_confirm_call = true,
};

const struct injection_abi *injection_abi_for(const struct arch *arch)
{
    return arch->elf_machine == EM_X86_64    ? &x86_64
           : arch->elf_machine == EM_386     ? &x86
           : arch->elf_machine == EM_AARCH64 ? &aarch64
                                             : &arm;
}

bool injection_is_futex(const struct injection_abi *abi, uint64_t number)
{
    return system_call_find(system_call_name(abi->calls, (int64_t)number)) == system_call_find("futex");
}

bool injection_is_harmless(const struct injection_abi *abi, uint64_t number)
{
    static const char *const harmless[] = {"brk",      "mmap",   "mmap2",         "munmap",
                                           "mprotect", "mremap", "madvise",       "rt_sigprocmask",
                                           "getpid",   "gettid", "clock_gettime", "getrandom"};
    const char *name = system_call_name(abi->calls, (int64_t)number);
    for (size_t i = 0; name && i < ARRAY_SIZE(harmless); i++)
        if (strcmp(name, harmless[i]) == 0)
            return true;
    return false;
}

bool injected_registers_load(const struct arch *arch, pid_t tid, struct injected_registers *registers)
{
    *registers = (struct injected_registers){injection_abi_for(arch), arch->word_size};
    struct iovec set = {registers->bytes, sizeof registers->bytes};
    bool loaded = ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &set) == 0;
    registers->size = set.iov_len;
    return loaded;
}

bool injected_registers_store(pid_t tid, const struct injected_registers *registers)
{
    struct iovec set = {(void *)registers->bytes, registers->size};
    return ptrace(PTRACE_SETREGSET, tid, (void *)NT_PRSTATUS, &set) == 0;
}

uint64_t injected_register(const struct injected_registers *registers, unsigned index)
{
    uint64_t value = 0;
    memcpy(&value, registers->bytes + index * registers->word, registers->word);
    return value;
}

static void set(struct injected_registers *registers, unsigned index, uint64_t value)
{
    memcpy(registers->bytes + index * registers->word, &value, registers->word);
}

void injection_set_result(struct injected_registers *registers, int64_t result)
{
    set(registers, registers->abi->result, (uint64_t)result);
}

/* x86 keeps the number of the interrupted call apart, and would restart it unless that is cleared. */
static void forget_call(struct injected_registers *registers)
{
    if (registers->abi->seen_call_number != registers->abi->call_number)
        set(registers, registers->abi->seen_call_number, UINT64_MAX);
}

static bool find_instruction(const struct injected_registers *registers, struct memory *code,
                             uint64_t *address)
{
    const struct injection_abi *abi = registers->abi;
    bool is_thumb = abi->status && (injected_register(registers, abi->status) & THUMB_STATE);
    uint64_t wanted = is_thumb ? abi->thumb_trap : abi->trap, found;
    *address = injected_register(registers, abi->pc) - abi->pc_past_trap;
    return memory_read_word(code, *address, wanted > UINT16_MAX ? 4 : 2, &found) && found == wanted;
}

bool injection_set_system_call(struct injected_registers *registers, struct memory *code, uint64_t number,
                               const uint64_t arguments[INJECTION_ARGUMENTS])
{
    const struct injection_abi *abi = registers->abi;
    uint64_t instruction;
    if (!find_instruction(registers, code, &instruction))
        return false;
    forget_call(registers);
    set(registers, abi->pc, instruction);
    set(registers, abi->call_number, number);
    for (size_t i = 0; i < INJECTION_ARGUMENTS; i++)
        set(registers, abi->call_arguments[i], arguments[i]);
    return true;
}

void injection_confirm_call(const struct injection_abi *abi, pid_t tid, uint64_t number)
{
    enum { SET_SYSTEM_CALL = 23 };
    if (abi->must_confirm_call)
        ptrace((int)SET_SYSTEM_CALL, tid, NULL, (void *)(uintptr_t)number);
}

void injection_set_call(struct injected_registers *registers, uint64_t function, uint64_t first,
                        uint64_t second, uint64_t sp)
{
    const struct injection_abi *abi = registers->abi;
    forget_call(registers);
    set(registers, abi->pc, abi->status ? function & ~UINT64_C(1) : function);
    set(registers, abi->sp, sp);
    set(registers, abi->call_arguments[0], first);
    set(registers, abi->call_arguments[1], second);
    if (abi->link)
        set(registers, abi->link, 0);
    if (abi->status) {
        uint64_t status =
            injected_register(registers, abi->status) & ~(uint64_t)(THUMB_STATE | IF_THEN_STATE);
        set(registers, abi->status, status | (function & 1 ? THUMB_STATE : 0));
    }
}
