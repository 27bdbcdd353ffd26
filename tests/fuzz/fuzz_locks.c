/* A blocked thread's stack and heap, as the readers of locks see them; and the text of /proc/locks. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/libc/proc_locks.h"
#include "runtime/libc/waits.h"
#include "runtime/mono/locks/locks.h"

/* The input is all of memory: the runtime's variables, then a stack, then the heap. */
enum { BASE = 0x10000, GLOBALS_SIZE = 64, STACK = BASE + GLOBALS_SIZE, STACK_SIZE = 64, HEADER_SIZE = 4 };

static struct memory_block block;

static size_t read_input(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    (void)memory;
    return block.memory.read(&block.memory, address, buffer, size);
}

static int32_t find_thread(struct process *process, int32_t own_id)
{
    (void)process;
    return own_id % 2 ? own_id : 0;
}

static void ask_libc(struct process *process, const struct sampled_thread *thread, unsigned function)
{
    struct libc libc = {.process = process};
    struct futex_wait futex;
    struct lock_wait wait;
    if (futex_wait_of(thread, &futex) && libc_find_wait(&libc, &futex, function, &wait) &&
        (libc_mutex_owner(&libc, &wait) < 0 || libc_rwlock_owner(&libc, &wait) < 0))
        abort();
}

static void ask_mono(struct process *process, struct module *module, const struct sampled_thread *thread)
{
    const struct mono_binary binary = {.process = process, .module = module};
    const struct mono_layout layout = {
        .class_name = 8, .class_namespace = 16, .class_outer = 24, .class_type = 32};
    struct mono_locks *locks = mono_locks_create(&binary, &layout);
    AUTO_TEXT name = {0};
    struct lock_wait wait;
    mono_locks_name_thread(locks, 1, &name);
    if (mono_locks_find_wait(locks, thread, &wait)) {
        wait.stacks = &(struct map){0};
        if (!memchr(wait.object, 0, sizeof wait.object) || mono_locks_find_owner(locks, &wait) < OWNER_EXITED)
            abort();
    }
    mono_locks_destroy(locks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    if (proc_locks_find_holder(text, 7, 12) < 0)
        abort();
    if (size < HEADER_SIZE)
        return 0;
    block = memory_block_over(BASE, data + HEADER_SIZE, size - HEADER_SIZE);
    struct process process = {.ops = &(struct process_ops){.find_thread = find_thread},
                              .arch = data[0] & 1 ? &arch_arm : &arch_x86_64,
                              .memory = {.read = read_input}};
    struct object object = {
        .segments = {.items = &(struct object_segment){.address = BASE, .memory_size = GLOBALS_SIZE},
                     .count = 1}};
    struct module module = {.path = "mono", .object = &object};
    struct unwound_frame frames[] = {
        {.sp = STACK, .module = &module},
        {.sp = STACK + STACK_SIZE / 2, .identity = 1, .name = data[0] & 2 ? "ReaderWriterLockSlim" : "M"},
        {.sp = STACK + STACK_SIZE}};
    struct walk walk = {.frames = {.items = frames, .count = ARRAY_SIZE(frames)},
                        .highest_address = STACK + STACK_SIZE};
    struct system_call call = {.name = "futex", .arguments = {BASE + 4 * data[1], data[2], data[3]}};
    struct sampled_thread thread = {.id = 1, .stack = &process.memory, .call = &call, .walk = &walk};
    ask_libc(&process, &thread, data[0] / 4 % (FUNCTION_GUARD + 1));
    ask_mono(&process, &module, &thread);
    return 0;
}
