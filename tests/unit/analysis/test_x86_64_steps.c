/*
 * Single-steps a process and notes its registers at each call. At every instruction, the rule that code
 * analysis gives must lead back to exactly those. No unwind table is involved.
 */
#include <dlfcn.h>
#include <glob.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../unit.h"
#include "arch/analysis/code_reader.h"
#include "arch/x86_64/x86_64.h"
#include "base/util.h"

struct tracee {
    struct memory memory;
    pid_t pid;
    VECTOR(struct registers) callers; /* As they will be after each pending call returns. */
    struct map *checked;              /* Shared by all runs, which have libc at the same address. */
    unsigned asked, unsure[2], wrong;
};

static size_t read_tracee(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t count =
        process_vm_readv(CONTAINER_OF(memory, struct tracee, memory)->pid, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

static struct registers read_registers(pid_t pid)
{
    struct user_regs_struct r;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &r), 0);
    return (struct registers){.pc = r.rip,
                              .value = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                                        r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}};
}

static bool leads_to(struct memory *stack, const struct frame_rule *rule, struct registers registers,
                     const struct registers *caller)
{
    uint64_t cfa = registers.value[rule->cfa_register] + rule->cfa_offset;
    for (unsigned i = 0; i < rule->saved_count; i++)
        memory_read_word(stack, cfa + rule->saved_offset[i], 8, &registers.value[rule->saved_register[i]]);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((X86_CALLEE_SAVED & ~rule->lost & REGISTER_BIT(number)) &&
            registers.value[number] != caller->value[number])
            return false;
    return cfa == caller->value[X86_RSP] && registers.value[rule->return_register] == caller->pc;
}

static void check(struct tracee *tracee, const struct registers *registers, bool is_return_address)
{
    if (!tracee->callers.count || (*map_slot(tracee->checked, registers->pc * 2 + is_return_address))++)
        return;
    tracee->asked++;
    for (int needs_sp = 0; needs_sp < 2; needs_sp++) {
        struct code_query query = {.code = &tracee->memory,
                                   .pc = registers->pc,
                                   .is_return_address = is_return_address,
                                   .needs_stack_pointer = needs_sp};
        struct frame_rule rule;
        if (!arch_x86_64.analyse(&query, &rule)) {
            tracee->unsure[needs_sp]++;
        } else if ((needs_sp && rule.cfa_register != X86_RSP) ||
                   !leads_to(&tracee->memory, &rule, *registers, &vector_last(&tracee->callers))) {
            Dl_info place = {0};
            dladdr((void *)(uintptr_t)query.pc, &place);
            printf("wrong at %s %#" PRIx64 ": r%d%+d\n", place.dli_fname,
                   query.pc - (uintptr_t)place.dli_fbase, rule.cfa_register, rule.cfa_offset);
            tracee->wrong++;
        }
    }
}

/* longjmp's last instructions hold another frame's registers, and belong to no frame. */
static bool is_in_longjmp(struct tracee *tracee, uint64_t pc)
{
    static const uint8_t restore[] = {0x48, 0x8b, 0x1f, 0x4c, 0x8b, 0x67, 0x10}; /* rbx and r12 from [rdi] */
    uint8_t bytes[64];
    return memory_read(&tracee->memory, pc - 40, bytes, sizeof bytes) &&
           memmem(bytes, sizeof bytes, restore, sizeof restore);
}

static void step_to_end(struct tracee *tracee)
{
    int status;
    while (waitpid(tracee->pid, &status, 0) == tracee->pid && WIFSTOPPED(status)) {
        struct registers registers = read_registers(tracee->pid);
        while (tracee->callers.count &&
               (registers.value[X86_RSP] >= vector_last(&tracee->callers).value[X86_RSP]))
            tracee->callers.count--;
        if (!map_find(tracee->checked, registers.pc * 2) && !is_in_longjmp(tracee, registers.pc))
            check(tracee, &registers, false);
        uint8_t bytes[INSTRUCTION_MAX_SIZE];
        struct instruction instruction = {0};
        size_t size = read_tracee(&tracee->memory, registers.pc, bytes, sizeof bytes);
        assert_true(x86_64_instructions.decode(&tracee->memory, registers.pc, bytes, size, 0, &instruction));
        if (instruction_is_call(&instruction)) {
            registers.pc += instruction.size;
            check(tracee, &registers, true);
            vector_push(&tracee->callers, registers);
        }

        assert_int_equal(ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, NULL), 0);
    }
    assert_true(WIFSIGNALED(status) || WIFEXITED(status));
}

static void run_traced(int (*run)(int))
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
        __asm__ volatile("int3");
        run(1);
    }
    __asm__ volatile("syscall"
                     :
                     : "a"(231), "D"(0)); /* exit_group, with no sanitizer's code to step through. */
}

TEST(every_step_leads_to_the_caller)
{
    glob_t files;
    CLEANUP(map_deinit) struct map checked = {0};
    assert_int_equal(glob(CORPUS_PATTERN, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        void *library = dlopen(files.gl_pathv[i], RTLD_LAZY);
        assert_non_null(library);
        int (*run)(int) = dlsym(library, "run_corpus");
        struct tracee tracee = {.memory.read = read_tracee, .pid = fork(), .checked = &checked};
        if (tracee.pid == 0)
            run_traced(run);
        step_to_end(&tracee);
        printf("%s: %u places, %u unsure, %u unsure from sp, %u wrong\n", files.gl_pathv[i], tracee.asked,
               tracee.unsure[0], tracee.unsure[1], tracee.wrong);
        assert_true(tracee.asked > 300);
        assert_int_equal(tracee.wrong, 0);
        assert_true(tracee.unsure[0] * 25 <= tracee.asked);
        assert_true(tracee.unsure[1] * 4 <= tracee.asked);
        vector_deinit(&tracee.callers);
    }
    globfree(&files);
}

int main(void)
{
    /* Each step is a switch between the two processes, which is much quicker on one core. */
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_step_leads_to_the_caller)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
