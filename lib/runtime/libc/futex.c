#include "runtime/libc/futex.h"

#include <string.h>

/* From the kernel's linux/futex.h. */
enum { WAIT = 0, LOCK_PI = 6, WAIT_BITSET = 9, LOCK_PI2 = 13, PRIVATE_FLAG = 128, REALTIME_FLAG = 256 };
enum { MAX_STACK_BYTES = 16 * 1024 };

bool futex_wait_of(const struct sampled_thread *thread, struct futex_wait *futex)
{
    const struct system_call *call = thread->call;
    /* A timed wait goes on as restart_syscall after a stop, with the same arguments. */
    if (!call || (strcmp(call->name, "futex") != 0 && strcmp(call->name, "futex_time64") != 0 &&
                  strcmp(call->name, "restart_syscall") != 0))
        return false;
    uint32_t command = (uint32_t)call->arguments[1] & ~(uint32_t)(PRIVATE_FLAG | REALTIME_FLAG);
    bool is_pi = command == LOCK_PI || command == LOCK_PI2;
    *futex = (struct futex_wait){.address = call->arguments[0],
                                 .value = (uint32_t)call->arguments[2],
                                 .operation = is_pi             ? FUTEX_OP_LOCK_PI
                                              : command == WAIT ? FUTEX_OP_WAIT
                                                                : FUTEX_OP_WAIT_BITSET,
                                 .is_private = call->arguments[1] & PRIVATE_FLAG};
    return (is_pi || command == WAIT || command == WAIT_BITSET) && futex->address &&
           futex->address % sizeof(uint32_t) == 0 && thread->walk->frames.count;
}

const struct unwound_frame *libc_frames_of_call(const struct walk *walk, size_t *count)
{
    const struct unwound_frame *frames = walk->frames.items;
    bool is_in_vdso = walk->frames.count > 1 && frames->module && strcmp(frames->module->path, "[vdso]") == 0;
    *count = walk->frames.count - is_in_vdso;
    return frames + is_in_vdso;
}

unsigned libc_mutex_size(const struct arch *arch)
{
    return arch == &arch_aarch64 ? 48 : arch->word_size == 8 ? 40 : 24;
}

void read_stack_words(struct memory *stack, unsigned word_size, uint64_t start, uint64_t end,
                      word_vector *words)
{
    uint8_t bytes[MAX_STACK_BYTES];
    size_t size = end > start ? stack->read(stack, start, bytes, (size_t)MIN(end - start, sizeof bytes)) : 0;
    for (size_t offset = 0; offset + word_size <= size; offset += word_size) {
        uint64_t word = 0;
        memcpy(&word, bytes + offset, word_size);
        vector_push(words, word);
    }
}
