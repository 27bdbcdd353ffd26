/*
 * unwind_speed PID [WALKS]: copies one stack, walks it again and again, and prints the frames walked in a
 * second. Given a number of walks it prints the frames that they had, by which a count of instructions can be
 * divided.
 */
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/linux/proc/process.h"
#include "unwind/unwinder.h"

/* valgrind --tool=callgrind --toggle-collect=walk_again counts only the warm walks. */
__attribute__((noinline)) size_t walk_again(struct unwinder *unwinder, const struct registers *registers,
                                            struct memory *stack, uint64_t time, struct walk *walk);

size_t walk_again(struct unwinder *unwinder, const struct registers *registers, struct memory *stack,
                  uint64_t time, struct walk *walk)
{
    unwinder_walk(unwinder, registers, stack, time, walk);
    return walk->frames.count;
}

int main(int count, char **words)
{
    static uint8_t bytes[1 << 20];
    pid_t pid = count >= 2 ? (pid_t)strtol(words[1], NULL, 10) : 0;
    struct linux_process target;
    struct memory *memory = &target.process.memory;
    struct stopped_thread thread;
    linux_process_init(&target, pid, procfs_open_process(pid));
    if (!linux_process_load_image(&target) || ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) != 0 || waitpid(pid, NULL, __WALL) != pid ||
        !target.abi->inspect(pid, pid, memory, false, &thread))
        return 1;
    uint64_t sp = thread.registers.value[target.process.arch->stack_pointer];
    struct memory_block stack = memory_block_over(sp, bytes, memory->read(memory, sp, bytes, sizeof bytes));
    ptrace(PTRACE_DETACH, pid, NULL, NULL);

    struct space *space = space_create(&target.process, module_set_create(NULL));
    struct unwinder *unwinder = unwinder_create(space, &(struct unwinder_options){0});
    struct walk walk = {0};
    unwinder_walk(unwinder, &thread.registers, &stack.memory, clock_now(), &walk);
    uint64_t frames = 0, start = clock_now(), walks = count > 2 ? strtoull(words[2], NULL, 10) : 0;
    while (walks ? frames < walks * walk.frames.count : clock_now() < start + SECOND / 2)
        frames += walk_again(unwinder, &thread.registers, &stack.memory, start, &walk);
    printf("%f\n", walks ? (double)frames : (double)frames * SECOND / (double)(clock_now() - start));
    return walk.reason != STOP_ROOT;
}
