/*
 * pthread_once, and C++'s guards of static variables. Neither records which thread runs the initialiser, but
 * that thread is in the same function as those that wait, a little further on.
 */
#include "runtime/common/seen_stack.h"
#include "runtime/libc/waits.h"

/* From glibc's nptl/pthread_once.c, and libstdc++'s libsupc++/guard.cc. */
enum { ONCE_STATE_MASK = 3, ONCE_IN_PROGRESS = 1, GUARD_STATE_MASK = 0x101, GUARD_PENDING = 0x100 };
/* How far past the call that takes a guard the call of the constructor is sought. */
enum { GUARDED_CODE_SIZE = 512, LONGEST_STUB = 32 };

static bool find_guard(const struct unwound_frame *user, const struct futex_wait *futex,
                       struct lock_wait *wait)
{
    struct code_range function;
    bool is_known = libc_function_bounds(user, &function);
    *wait = (struct lock_wait){.kind = "static-initializer",
                               .address = futex->address,
                               .notes = {is_known ? OWNER_OF_GUARD : OWNER_NONE, user->pc,
                                         is_known ? MIN(function.end, user->pc + GUARDED_CODE_SIZE) : 0}};
    return true;
}

static bool find_once(struct libc *libc, const struct unwound_frame *frame, const struct futex_wait *futex,
                      struct lock_wait *wait)
{
    struct code_range function;
    if ((futex->value & ONCE_STATE_MASK) != ONCE_IN_PROGRESS || !libc_function_bounds(frame, &function))
        return false;
    /* Thumb code makes its system calls through a stub. */
    if (function.end - function.start <= LONGEST_STUB && !libc_function_bounds(++frame, &function))
        return false;
    /* No other inner function of the library waits so. */
    enum blocking_function name = libc_function_of(&libc->symbols, frame);
    if (name != FUNCTION_ONCE &&
        !(name == FUNCTION_NAMELESS && is_c_library(frame->module) && futex->is_private))
        return false;
    *wait = (struct lock_wait){.kind = "once",
                               .address = futex->address,
                               .notes = {OWNER_OF_ONCE, function.start, function.end, frame->pc}};
    return true;
}

bool initializer_find_wait(struct libc *libc, const struct sampled_thread *thread,
                           const struct futex_wait *futex, struct lock_wait *wait)
{
    size_t count;
    const struct unwound_frame *frames = libc_frames_of_call(thread->walk, &count);
    if (futex->operation != FUTEX_OP_WAIT || count < 3)
        return false;
    enum blocking_function leaf = libc_function_of(&libc->symbols, frames);
    if (leaf == FUNCTION_SYSCALL)
        return (futex->value & GUARD_STATE_MASK) == GUARD_PENDING &&
               libc_function_of(&libc->symbols, &frames[1]) == FUNCTION_GUARD &&
               find_guard(&frames[2], futex, wait);
    return find_once(libc, frames, futex, wait);
}

static bool frame_has_word(struct process *process, const struct seen_frame *frame, uint64_t wanted)
{
    word_vector words = {0};
    read_stack_words(&process->memory, process->arch->word_size, frame[0].sp, frame[1].sp, &words);
    bool found = false;
    vector_for_each (word, &words)
        found |= *word == wanted;
    vector_deinit(&words);
    return found;
}

/* The one thread that is in the wait's range of code, past its start. */
static int32_t find_runner(struct libc *libc, const struct lock_wait *wait, bool is_once)
{
    int32_t runner = OWNER_UNKNOWN;
    map_for_each (entry, wait->stacks) {
        const struct seen_stack *stack = map_pointer(entry);
        for (size_t i = 0; i + 1 < stack->frames.count; i++) {
            const struct seen_frame *frame = &stack->frames.items[i];
            /* All onces share the function. Its frame has a clean-up handler that points to this one. */
            if (frame->pc <= wait->notes[NOTE_FIRST] || frame->pc >= wait->notes[NOTE_SECOND] ||
                frame->pc == wait->notes[NOTE_WAITING_PC] ||
                (is_once && !frame_has_word(libc->process, frame, wait->address)))
                continue;
            if (runner)
                return OWNER_UNKNOWN;
            runner = (int32_t)entry->key;
            break;
        }
    }
    return runner;
}

static uint64_t state_of(struct libc *libc, const struct lock_wait *wait)
{
    uint64_t state;
    return memory_read_word(&libc->process->memory, wait->address, 4, &state) ? state : 0;
}

int32_t initializer_once_owner(struct libc *libc, const struct lock_wait *wait)
{
    return (state_of(libc, wait) & ONCE_STATE_MASK) == ONCE_IN_PROGRESS ? find_runner(libc, wait, true)
                                                                        : OWNER_UNKNOWN;
}

int32_t initializer_guard_owner(struct libc *libc, const struct lock_wait *wait)
{
    return (state_of(libc, wait) & GUARD_STATE_MASK) == GUARD_PENDING ? find_runner(libc, wait, false)
                                                                      : OWNER_UNKNOWN;
}
