/* Thread states, and what they lead to: a thread's name, and the GIL. A thread has one in each interpreter.
 */
#pragma once

#include "runtime/cpython/objects.h"
#include "runtime/runtime.h"

enum { MAX_STATES_OF_THREAD = 4 };

/* A copy of what matters in a PyThreadState. */
struct thread_state {
    uint64_t address, next, interpreter, ident, frame;
    int32_t native_id;
};

struct listed_state {
    uint64_t thread; /* Its id. */
    uint64_t address;
    int32_t native_id; /* As the state has it: a forked process may keep its parent's. */
};

/* Start with {0}, and set `main_id`. */
struct python_threads {
    int32_t main_id;
    VECTOR(struct listed_state) listed; /* Sorted. */
    bool is_listed;                     /* Cleared where the list proves to be out of date. */
    uint64_t active;                    /* The dictionary threading._active, or 0. */
    uint64_t next_search;               /* For that. */
};

void python_threads_deinit(struct python_threads *threads);
/* Lists the states anew, if need be. */
void python_threads_update(struct python_threads *threads, const struct python_heap *heap);
/* Returns how many states the thread has. It does not allocate, and is quick however many threads there are.
 */
size_t python_threads_find(struct python_threads *threads, const struct python_heap *heap, int32_t id,
                           struct thread_state states[MAX_STATES_OF_THREAD]);
bool python_threads_name(struct python_threads *threads, const struct python_heap *heap, int32_t id,
                         uint64_t time, struct text *name);

/* The GIL that holds this futex or condition variable; or 0. */
uint64_t python_gil_around(const struct python_heap *heap, uint64_t address);
/* A thread id, or OWNER_UNKNOWN. */
int32_t python_gil_holder(const struct python_heap *heap, uint64_t gil);
bool python_is_collecting(const struct python_heap *heap, const struct thread_state *state);
