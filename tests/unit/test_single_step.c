/* Single-steps a real program, and at every instruction compares the walk with the calls seen so far. */
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/linux/proc/process.h"
#include "unwind/unwinder.h"

enum { LONGEST_INSTRUCTION = 15, FEWEST_STEPS = 5000 };

struct call_record {
    uint64_t slot, return_address;
};

typedef VECTOR(struct call_record) shadow_stack;

static pid_t start_stopped(const char *flags)
{
    AUTO_FREE char *program = xasprintf("./stepped-%d", getpid());
    AUTO_FREE char *command =
        xasprintf("%s -o %s " SOURCE_DIR "/tests/programs/native/stepped.c", flags, program);
    assert_int_equal(system(command), 0);
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        _exit(execl(program, program, NULL));
    }
    int status;
    waitpid(pid, &status, 0);
    ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)PTRACE_O_EXITKILL);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    waitpid(pid, &status, 0);
    unlink(program);
    assert_int_equal(WSTOPSIG(status), SIGSTOP);
    return pid;
}

static void follow_calls(shadow_stack *shadow, struct process *process, const struct registers *before,
                         const struct registers *after)
{
    unsigned sp = process->arch->stack_pointer;
    while (shadow->count && vector_last(shadow).slot < after->value[sp])
        shadow->count--;
    uint64_t top;
    if (after->value[sp] == before->value[sp] - 8 &&
        memory_read_word(&process->memory, after->value[sp], 8, &top) && top > before->pc &&
        top - before->pc <= LONGEST_INSTRUCTION && after->pc != top)
        vector_push(shadow, {.slot = after->value[sp], .return_address = top});
}

static bool walk_matches(const struct walk *walk, const shadow_stack *shadow)
{
    if (walk->reason != STOP_ROOT || walk->frames.count <= shadow->count)
        return false;
    for (size_t i = 0; i < shadow->count; i++)
        if (walk->frames.items[i + 1].pc != shadow->items[shadow->count - 1 - i].return_address)
            return false;
    return true;
}

static void every_instruction_has_the_right_callers(void **state)
{
    pid_t pid = start_stopped(*state);
    struct linux_process target;
    struct process *process = &target.process;
    linux_process_init(&target, pid, procfs_open_process(pid));
    assert_true(linux_process_load_image(&target));
    struct module_set *modules = module_set_create(NULL);
    struct space *space = space_create(process, modules);
    struct unwinder *unwinder = unwinder_create(space, &(struct unwinder_options){0});

    shadow_stack shadow = {0};
    struct walk walk = {0};
    struct stopped_thread before = {0}, after;
    size_t steps = 0, wrong = 0;
    for (int status = SIGTRAP << 8; WSTOPSIG(status) == SIGTRAP; steps++) {
        assert_true(target.abi->inspect(pid, pid, &process->memory, false, &after));
        follow_calls(&shadow, process, &before.registers, &after.registers);
        unwinder_walk(unwinder, &after.registers, &process->memory, clock_now(), &walk);
        const struct unwound_frame *leaf = walk.frames.items;
        if (!walk_matches(&walk, &shadow) && wrong++ < 10)
            print_message("wrong at %s+%#llx, reason %d\n", leaf->module ? leaf->module->path : "",
                          (unsigned long long)leaf->address, walk.reason);
        before = after;
        ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
        waitpid(pid, &status, 0);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    vector_deinit(&shadow);
    vector_deinit(&walk.frames);
    unwinder_destroy(unwinder);
    space_destroy(space);
    module_set_destroy(modules);
    linux_process_deinit(&target);
    print_message("%zu instructions\n", steps);
    assert_int_equal(wrong, 0);
    assert_true(steps > FEWEST_STEPS);
}

int main(void)
{
#define BUILT_WITH(flags) \
    { \
        .name = (flags), .test_func = every_instruction_has_the_right_callers, .initial_state = (flags) \
    }
    const struct CMUnitTest tests[] = {
        BUILT_WITH("gcc -O2"),
        BUILT_WITH("gcc -O0"),
        BUILT_WITH("gcc -O2 -fno-omit-frame-pointer -static"),
        BUILT_WITH("clang -O2 -fuse-ld=lld"),
        BUILT_WITH("gcc -O2 -fno-asynchronous-unwind-tables"),
        BUILT_WITH("gcc -O2 -fno-asynchronous-unwind-tables -s"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
