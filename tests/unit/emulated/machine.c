#include "machine.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/util.h"
#include "object/elf/elf.h"

enum {
    PAGE = 4096,
    HEAP_START = 0x60000000,
    HEAP_SIZE = 4 << 20,
    ARM_SET_TLS = 0xf0005,
    ARM_STATUS_THUMB = 0x20,
    X86_ARCH_PRCTL = 158,
    X86_SET_THREAD_AREA = 243,
    X86_DESCRIPTORS = 0x50000000,
    X86_STACK_DESCRIPTOR = 1,
    X86_THREAD_DESCRIPTOR = 2,
    EXCEPTION_SVC = 2,
    EXCEPTION_INT_80 = 0x80,
};
#define ARM_HELPERS UINT64_C(0xffff0000)

struct processor {
    const struct arch *arch;
    uc_arch family;
    uc_mode mode;
    int pc, count, by_dwarf_number[REGISTER_COUNT];
    uint8_t call_number, arguments[2]; /* The result goes to register 0. */
    uint64_t brk, mprotect, futex, exit_group;
};

#define FOUR(prefix, a, b, c, d) prefix##a, prefix##b, prefix##c, prefix##d
/* clang-format off */
static const struct processor processors[] = {
    {.arch = &arch_x86_64, .family = UC_ARCH_X86, .mode = UC_MODE_64, .pc = UC_X86_REG_RIP, .count = 16,
     .by_dwarf_number = {FOUR(UC_X86_REG_R, AX, DX, CX, BX), FOUR(UC_X86_REG_R, SI, DI, BP, SP),
                         FOUR(UC_X86_REG_R, 8, 9, 10, 11), FOUR(UC_X86_REG_R, 12, 13, 14, 15)},
     .call_number = 0, .arguments = {5, 4}, .brk = 12, .mprotect = 10, .futex = 202, .exit_group = 231},
    {.arch = &arch_x86, .family = UC_ARCH_X86, .mode = UC_MODE_32, .pc = UC_X86_REG_EIP, .count = 8,
     .by_dwarf_number = {FOUR(UC_X86_REG_E, AX, CX, DX, BX), FOUR(UC_X86_REG_E, SP, BP, SI, DI)},
     .call_number = 0, .arguments = {3, 1}, .brk = 45, .mprotect = 125, .futex = 240, .exit_group = 252},
    {.arch = &arch_aarch64, .family = UC_ARCH_ARM64, .mode = UC_MODE_ARM, .pc = UC_ARM64_REG_PC, .count = 32,
     .by_dwarf_number = {FOUR(UC_ARM64_REG_X, 0, 1, 2, 3), FOUR(UC_ARM64_REG_X, 4, 5, 6, 7),
                         FOUR(UC_ARM64_REG_X, 8, 9, 10, 11), FOUR(UC_ARM64_REG_X, 12, 13, 14, 15),
                         FOUR(UC_ARM64_REG_X, 16, 17, 18, 19), FOUR(UC_ARM64_REG_X, 20, 21, 22, 23),
                         FOUR(UC_ARM64_REG_X, 24, 25, 26, 27), FOUR(UC_ARM64_REG_, X28, X29, X30, SP)},
     .call_number = 8, .arguments = {0, 1}, .brk = 214, .mprotect = 226, .futex = 98, .exit_group = 94},
    {.arch = &arch_arm, .family = UC_ARCH_ARM, .mode = UC_MODE_ARM, .pc = UC_ARM_REG_PC, .count = 15,
     .by_dwarf_number = {FOUR(UC_ARM_REG_R, 0, 1, 2, 3), FOUR(UC_ARM_REG_R, 4, 5, 6, 7),
                         FOUR(UC_ARM_REG_R, 8, 9, 10, 11), UC_ARM_REG_R12, UC_ARM_REG_SP, UC_ARM_REG_LR},
     .call_number = 7, .arguments = {0, 1}, .brk = 45, .mprotect = 125, .futex = 240, .exit_group = 248},
};
/* clang-format on */

static uint64_t read_register(const struct machine *machine, int name)
{
    uint64_t value = 0;
    uc_reg_read(machine->engine, name, &value);
    return value;
}

static void write_register(const struct machine *machine, int name, uint64_t value)
{
    uc_reg_write(machine->engine, name, &value);
}

static struct registers read_registers(const struct machine *machine, uint64_t pc)
{
    const struct processor *processor = machine->processor;
    struct registers registers = {.pc = pc};
    for (int i = 0; i < processor->count; i++)
        registers_set(&registers, (unsigned)i, read_register(machine, processor->by_dwarf_number[i]));
    if (processor->arch == &arch_arm && read_register(machine, UC_ARM_REG_CPSR) & ARM_STATUS_THUMB)
        registers.pc |= 1;
    return registers;
}

static void before_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context)
{
    (void)engine;
    struct machine *machine = context;
    struct registers registers = read_registers(machine, address);
    machine->on_instruction(machine, &registers, size);
}

/* A writable 32-bit segment of 4 GiB. */
static void set_descriptor(const struct machine *machine, unsigned index, uint32_t base, unsigned privilege)
{
    const uint32_t words[] = {base << 16 | 0xffff,
                              (base & 0xff000000) | 0xcf9300 | privilege << 13 | (base >> 16 & 0xff)};
    uc_mem_write(machine->engine, X86_DESCRIPTORS + index * sizeof words, words, sizeof words);
}

/* struct user_desc begins with the descriptor's number, which the kernel chooses, and its base. */
static void set_thread_area(const struct machine *machine, uint64_t address)
{
    uint32_t base = 0;
    uc_mem_read(machine->engine, address + sizeof base, &base, sizeof base);
    uc_mem_write(machine->engine, address, &(uint32_t){X86_THREAD_DESCRIPTOR}, sizeof(uint32_t));
    set_descriptor(machine, X86_THREAD_DESCRIPTOR, base, 3);
}

static void prepare_x86(const struct machine *machine)
{
    uc_mem_map(machine->engine, X86_DESCRIPTORS, PAGE, UC_PROT_READ | UC_PROT_WRITE);
    uc_reg_write(machine->engine, UC_X86_REG_GDTR, &(uc_x86_mmr){.base = X86_DESCRIPTORS, .limit = PAGE - 1});
    set_descriptor(machine, X86_STACK_DESCRIPTOR, 0, 0);
    write_register(machine, UC_X86_REG_SS, X86_STACK_DESCRIPTOR << 3);
}

static void make_system_call(uc_engine *engine, void *context)
{
    struct machine *machine = context;
    const struct processor *processor = machine->processor;
    bool is_x86 = processor->arch == &arch_x86_64;
    struct registers registers = read_registers(machine, read_register(machine, processor->pc) + 2 * is_x86);
    machine->on_system_call(machine, &registers);
    uint64_t number = registers.value[processor->call_number], result = 0;
    uint64_t first = registers.value[processor->arguments[0]];
    if (number == processor->brk) {
        result = machine->heap_end = first - HEAP_START <= HEAP_SIZE ? first : machine->heap_end;
    } else if (number == processor->exit_group) {
        machine->exit_status = (int)first;
        uc_emu_stop(engine);
    } else if (number == ARM_SET_TLS) {
        write_register(machine, UC_ARM_REG_C13_C0_3, first);
    } else if (processor->arch == &arch_x86 && number == X86_SET_THREAD_AREA) {
        set_thread_area(machine, first);
    } else if (is_x86 && number == X86_ARCH_PRCTL) {
        write_register(machine, UC_X86_REG_FS_BASE, registers.value[processor->arguments[1]]);
    } else if (number != processor->mprotect && number != processor->futex) {
        result = (uint64_t)-ENOSYS;
    }
    write_register(machine, processor->by_dwarf_number[0], result);
}

static void take_exception(uc_engine *engine, uint32_t number, void *context)
{
    if (number == EXCEPTION_SVC || number == EXCEPTION_INT_80)
        make_system_call(engine, context);
    else
        uc_emu_stop(engine);
}

static size_t read_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct machine *machine = CONTAINER_OF(memory, struct machine, process.memory);
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        part = MIN(size - done, PAGE - (address + done) % PAGE);
        if (uc_mem_read(machine->engine, address + done, (char *)buffer + done, part) != UC_ERR_OK)
            break;
    }
    return done;
}

static bool list_mappings(struct process *process, mapping_vector *mappings)
{
    struct machine *machine = CONTAINER_OF(process, struct machine, process);
    vector_for_each (segment, &machine->object->segments)
        vector_push(mappings, {.start = segment->address / PAGE * PAGE,
                               .end = (segment->address + segment->file_size + PAGE - 1) / PAGE * PAGE,
                               .file_offset = segment->file_offset / PAGE * PAGE,
                               .inode = 1,
                               .path = xstrdup(machine->path),
                               .readable = true,
                               .executable = segment->executable});
    if (process->arch == &arch_arm)
        vector_push(mappings, {.start = ARM_HELPERS, .end = ARM_HELPERS + PAGE, .executable = true});
    return true;
}

static struct object *open_object(struct process *process, const struct mapping *first,
                                  const struct debug_search *search)
{
    (void)process, (void)search;
    return elf_object_open(open(first->path, O_RDONLY));
}

/* Linux's helpers for ARMv5, for one thread: a barrier, a compare-and-swap, and the thread's pointer. */
static void prepare_arm(const struct machine *machine)
{
    static const uint32_t barrier[] = {0xe12fff1e}, thread_pointer[] = {0xee1d0f70, 0xe12fff1e};
    static const uint32_t swap[] = {0xe5923000, 0xe0533000, 0x05821000, 0xe2730000, 0xe12fff1e};
    uc_mem_map(machine->engine, ARM_HELPERS, PAGE, UC_PROT_ALL);
    uc_mem_write(machine->engine, ARM_HELPERS + 0xfa0, barrier, sizeof barrier);
    uc_mem_write(machine->engine, ARM_HELPERS + 0xfc0, swap, sizeof swap);
    uc_mem_write(machine->engine, ARM_HELPERS + 0xfe0, thread_pointer, sizeof thread_pointer);
    write_register(machine, UC_ARM_REG_C1_C0_2, 0xf00000); /* These two switch floating point on. */
    write_register(machine, UC_ARM_REG_FPEXC, 0x40000000);
}

static void load_segments(const struct machine *machine)
{
    const struct object *object = machine->object;
    uint64_t start = object->segments.items[0].address / PAGE * PAGE;
    uint64_t end = vector_last(&object->segments).address + vector_last(&object->segments).memory_size;
    uc_mem_map(machine->engine, start, (end - start + PAGE - 1) / PAGE * PAGE, UC_PROT_ALL);
    vector_for_each (segment, &object->segments) {
        AUTO_FREE uint8_t *bytes = xcalloc(1, segment->file_size);
        memory_read(object->contents, segment->address, bytes, segment->file_size);
        uc_mem_write(machine->engine, segment->address, bytes, segment->file_size);
    }
}

static void fill_stack(const struct machine *machine, char **arguments)
{
    const struct arch *arch = machine->process.arch;
    uint64_t strings = MACHINE_STACK_END - PAGE, sp = strings - PAGE, words[64] = {0}, headers, header_count;
    size_t count = 1;
    for (; *arguments && count < 32; strings += strlen(*arguments++) + 1) {
        uc_mem_write(machine->engine, strings, *arguments, strlen(*arguments));
        words[count++] = strings;
        words[0]++;
    }
    uint64_t base = machine->object->segments.items[0].address;
    bool is_wide = arch->word_size == 8;
    memory_read_word(machine->object->contents,
                     base + (is_wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff)), 4,
                     &headers);
    memory_read_word(machine->object->contents,
                     base + (is_wide ? offsetof(Elf64_Ehdr, e_phnum) : offsetof(Elf32_Ehdr, e_phnum)), 2,
                     &header_count);
    /* The ends of the arguments and of the environment come first. */
    uint64_t rest[] = {0, 0, AT_PHDR, base + headers, AT_PHNUM, header_count, AT_PAGESZ, PAGE, AT_RANDOM, sp};
    memcpy(words + count, rest, sizeof rest);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        uc_mem_write(machine->engine, sp + i * arch->word_size, &words[i], arch->word_size);
    write_register(machine, machine->processor->by_dwarf_number[arch->stack_pointer], sp);
}

bool machine_load(struct machine *machine, char **arguments)
{
    static const struct process_ops ops = {.list_mappings = list_mappings, .open_object = open_object};
    machine->path = arguments[0];
    machine->object = elf_object_open(open(machine->path, O_RDONLY));
    for (size_t i = 0; machine->object && i < ARRAY_SIZE(processors); i++)
        if (processors[i].arch == machine->object->arch)
            machine->processor = &processors[i];
    const struct processor *processor = machine->processor;
    if (!processor || uc_open(processor->family, processor->mode, &machine->engine) != UC_ERR_OK)
        return false;
    machine->process =
        (struct process){.ops = &ops, .arch = processor->arch, .memory = {.read = read_memory}};
    machine->stack = xcalloc(1, MACHINE_STACK_SIZE);
    machine->heap_end = HEAP_START;
    machine->exit_status = -1;
    uc_mem_map_ptr(machine->engine, MACHINE_STACK_END - MACHINE_STACK_SIZE, MACHINE_STACK_SIZE,
                   UC_PROT_READ | UC_PROT_WRITE, machine->stack);
    uc_mem_map(machine->engine, HEAP_START, HEAP_SIZE, UC_PROT_READ | UC_PROT_WRITE);
    load_segments(machine);
    fill_stack(machine, arguments);
    if (processor->arch == &arch_arm)
        prepare_arm(machine);
    if (processor->arch == &arch_x86)
        prepare_x86(machine);
    return true;
}

bool machine_run(struct machine *machine)
{
    uc_hook hook;
    uc_hook_add(machine->engine, &hook, UC_HOOK_CODE, before_instruction, machine, 1, 0);
    if (machine->process.arch == &arch_x86_64)
        uc_hook_add(machine->engine, &hook, UC_HOOK_INSN, make_system_call, machine, 1, 0,
                    UC_X86_INS_SYSCALL);
    else
        uc_hook_add(machine->engine, &hook, UC_HOOK_INTR, take_exception, machine, 1, 0);
    uc_err error = uc_emu_start(machine->engine, machine->object->entry, 0, 0, 0);
    if (machine->exit_status)
        printf("the program ended at %#llx with status %d: %s\n",
               (unsigned long long)read_register(machine, machine->processor->pc), machine->exit_status,
               uc_strerror(error));
    return !machine->exit_status;
}

void machine_deinit(struct machine *machine)
{
    uc_close(machine->engine);
    object_destroy(machine->object);
    free(machine->stack);
}
