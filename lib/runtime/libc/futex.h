/* The futex that a thread is blocked on, as the arguments of its system call give it. See futex(2). */
#pragma once

#include "runtime/runtime.h"

/* The size of a pthread_cond_t, somewhere in which its futex lies. */
enum { PTHREAD_COND_SIZE = 48 };

enum futex_operation { FUTEX_OP_WAIT, FUTEX_OP_WAIT_BITSET, FUTEX_OP_LOCK_PI };

struct futex_wait {
    uint64_t address;
    uint32_t value; /* That the word had when the thread went to sleep. */
    enum futex_operation operation;
    bool is_private;
};

/* False where the thread is in no such call. */
bool futex_wait_of(const struct sampled_thread *thread, struct futex_wait *futex);

static inline bool futex_is_in_condition(const struct futex_wait *futex, uint64_t condition)
{
    return futex->address - condition < PTHREAD_COND_SIZE;
}

/* The frames from the function that made a system call on. On 32-bit x86 the vDSO's comes before it. */
const struct unwound_frame *libc_frames_of_call(const struct walk *walk, size_t *count);

/* The size of glibc's pthread_mutex_t. */
unsigned libc_mutex_size(const struct arch *arch);

typedef VECTOR(uint64_t) word_vector;

/* Appends the words in a range of a stack, up to a limit. */
void read_stack_words(struct memory *stack, unsigned word_size, uint64_t start, uint64_t end,
                      word_vector *words);
