#include "object/macho/thread_state.h"

#include "base/util.h"

/* No user address on macOS has more than 47 bits, and signatures take the rest. */
#define SIGNATURE_MASK (~UINT64_C(0) << 47)

enum { DWARF_RBX = 3, FRAME_RECORD_SIZE = 16 };

size_t thread_state_words(const struct arch *arch)
{
    return arch == &arch_x86_64 ? X86_64_STATE_WORDS : ARM64_STATE_WORDS;
}

static void load_x86_64(const uint64_t *state, struct registers *registers)
{
    /* rax, rbx, rcx, rdx, rdi, rsi, rbp, rsp, then r8 to r15. */
    static const uint8_t dwarf_number[] = {0, 3, 2, 1, 5, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < ARRAY_SIZE(dwarf_number); i++)
        registers_set(registers, dwarf_number[i], state[i]);
    registers->pc = state[X86_64_STATE_PC];
}

static void load_arm64(const uint64_t *state, struct registers *registers)
{
    /* The kernel may sign fp, lr, sp and pc. */
    for (unsigned i = 0; i <= ARM64_STATE_SP; i++)
        registers_set(registers, i, i < ARM64_STATE_FP ? state[i] : state[i] & ~SIGNATURE_MASK);
    registers->pc = state[ARM64_STATE_PC] & ~SIGNATURE_MASK;
    registers->signature_mask = SIGNATURE_MASK;
}

void thread_state_load(const struct arch *arch, const uint64_t *state, struct registers *registers)
{
    *registers = (struct registers){0};
    if (arch == &arch_x86_64)
        load_x86_64(state, registers);
    else
        load_arm64(state, registers);
}

bool thread_state_leave_signal(const struct arch *arch, struct memory *stack, struct registers *registers)
{
    /* On x86-64 _sigtramp keeps the ucontext in rbx. On arm64 it follows the siginfo, above the frame. */
    unsigned base = arch == &arch_x86_64 ? DWARF_RBX : arch->frame_pointer;
    if (!registers_has(registers, base))
        return false;
    uint64_t context = registers->value[base];
    if (arch != &arch_x86_64)
        context += FRAME_RECORD_SIZE + SIGNAL_INFO_SIZE;

    uint64_t machine_context, state[MAX_STATE_WORDS];
    if (!memory_read_word(stack, context + UCONTEXT_MCONTEXT_OFFSET, 8, &machine_context) ||
        !memory_read(stack, machine_context + MCONTEXT_STATE_OFFSET, state, thread_state_words(arch) * 8))
        return false;
    thread_state_load(arch, state, registers);
    return true;
}
