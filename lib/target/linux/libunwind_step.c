/* One step by libunwind. Its ptrace part finds the unwind tables; registers and stack come from our copy. */
#include <libunwind-ptrace.h>
#include <sys/stat.h>

#include "target/linux/proc/process.h"
#include "target/target.h"

struct step {
    struct process *process;
    struct memory *stack;
    const struct registers *registers;
};

/* libunwind-ptrace passes only its own context to the accessors. */
static _Thread_local const struct step *current;

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *context)
{
    (void)space;
    (void)context;
    uint64_t sp = current->registers->value[current->process->arch->stack_pointer];
    /* Stack that was not copied has changed since. */
    bool is_stack = address - sp < 1 << 20;
    return !write && (memory_read(current->stack, address, value, sizeof *value) ||
                      (!is_stack && memory_read(&current->process->memory, address, value, sizeof *value)))
               ? 0
               : -UNW_EINVAL;
}

/* On all three architectures libunwind numbers the general registers as DWARF does. */
static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                           void *context)
{
    (void)space;
    (void)context;
    const struct registers *registers = current->registers;
    if (write)
        return -UNW_EREADONLYREG;
    if (registers_has(registers, (unsigned)number))
        *value = (unw_word_t)registers->value[number];
    else
        *value = number == UNW_REG_IP || number >= REGISTER_COUNT ? (unw_word_t)registers->pc : 0;
    return 0;
}

static bool read_caller(unw_cursor_t *cursor, const struct arch *arch, struct registers *registers)
{
    unw_word_t value;
    struct registers caller = {.signature_mask = registers->signature_mask};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((arch->callee_saved & REGISTER_BIT(number)) && unw_get_reg(cursor, (int)number, &value) == 0)
            registers_set(&caller, number, value);
    if (unw_get_reg(cursor, UNW_REG_SP, &value) != 0)
        return false;
    registers_set(&caller, arch->stack_pointer, value);
    if (unw_get_reg(cursor, UNW_REG_IP, &value) != 0)
        return false;
    caller.pc = value & ~caller.signature_mask;
    *registers = caller;
    return true;
}

/* libunwind opens mapped files by path and with our rights, which another user or a container could abuse. */
static bool shares_our_files(const struct linux_process *process)
{
    struct stat ours, theirs;
    return process->process.uid == geteuid() && stat("/", &ours) == 0 && fstat(process->root, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static bool step(struct process *process, struct memory *stack, bool in_call, struct registers *registers)
{

    if (process->arch->word_size != sizeof(unw_word_t) || !shares_our_files(linux_process_of(process)))
        return false;
    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    accessors.access_fpreg = NULL;
    struct registers callee = *registers;
    callee.pc -= in_call;
    current = &(struct step){process, stack, &callee};

    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    void *context = _UPT_create(linux_process_of(process)->live_thread);
    unw_cursor_t cursor;
    bool stepped = space && context && unw_init_remote(&cursor, space, context) == 0 &&
                   unw_step(&cursor) > 0 && read_caller(&cursor, process->arch, registers);
    if (context)
        _UPT_destroy(context);
    if (space)
        unw_destroy_addr_space(space);
    current = NULL;
    return stepped;
}

libunwind_step_function *target_libunwind_step(void)
{
    return step;
}
