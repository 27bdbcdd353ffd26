#include "runtime/cpython/threads.h"

enum { MAX_INTERPRETERS = 256, MAX_STATES = 100000, NEWEST_STATES = 16 };
#define SEARCH_INTERVAL (10 * MILLISECOND)

/* struct _gil_runtime_state: four words, then two condition variables and two mutexes. */
enum { GIL_HOLDER_WORD = 1, GIL_LOCKED_WORD = 2, GIL_SIZE_32 = 160, GIL_SIZE_64 = 208 };

struct state_cursor {
    const struct python_heap *heap;
    unsigned most; /* Of each interpreter. */
    unsigned interpreters, taken;
    uint64_t interpreter, next;
};

void python_threads_deinit(struct python_threads *threads)
{
    vector_deinit(&threads->listed);
}

static bool read_state(const struct python_heap *heap, uint64_t address, struct thread_state *state)
{
    const struct python_layout *layout = heap->layout;
    uint8_t copy[PYTHON_MAX_STRUCT] = {0};
    if (!address || heap->memory->read(heap->memory, address, copy, sizeof copy) <
                        layout->thread.native_id + layout->word)
        return false;
    *state =
        (struct thread_state){.address = address,
                              .next = python_word_at(layout, copy, layout->thread.next),
                              .interpreter = python_word_at(layout, copy, layout->thread.interpreter),
                              .ident = python_word_at(layout, copy, layout->thread.ident),
                              .frame = python_word_at(layout, copy, layout->thread.frame),
                              .native_id = (int32_t)python_word_at(layout, copy, layout->thread.native_id)};
    return true;
}

static bool next_interpreter(struct state_cursor *cursor)
{
    const struct python_layout *layout = cursor->heap->layout;
    cursor->interpreter =
        python_pointer(cursor->heap, cursor->interpreters ? cursor->interpreter + layout->interpreter.next
                                                          : layout->runtime + layout->first_interpreter);
    return cursor->interpreter && ++cursor->interpreters <= MAX_INTERPRETERS;
}

/* Newest first. Other threads run on, so a list can end early, or lead into freed memory. */
static bool next_state(struct state_cursor *cursor, struct thread_state *state)
{
    while (cursor->taken == cursor->most || !read_state(cursor->heap, cursor->next, state) ||
           state->interpreter != cursor->interpreter) {
        if (!next_interpreter(cursor))
            return false;
        cursor->taken = 0;
        cursor->next = python_pointer(cursor->heap,
                                      cursor->interpreter + cursor->heap->layout->interpreter.first_thread);
    }
    cursor->taken++;
    cursor->next = state->next;
    return true;
}

void python_threads_update(struct python_threads *threads, const struct python_heap *heap)
{
    if (threads->is_listed)
        return;
    threads->is_listed = true;
    threads->listed.count = 0;
    bool has_main = false;
    struct thread_state state;
    for (struct state_cursor cursor = {.heap = heap, .most = MAX_STATES};
         threads->listed.count < MAX_STATES && next_state(&cursor, &state);) {
        vector_push(
            &threads->listed,
            {.thread = (uint32_t)state.native_id, .address = state.address, .native_id = state.native_id});
        has_main |= state.native_id == threads->main_id;
    }
    /* Early releases of 3.11 leave the parent's id in the one state that outlives a fork. */
    if (!has_main && threads->listed.count && heap->layout->minor == 11) {
        struct listed_state oldest = vector_last(&threads->listed);
        oldest.thread = (uint32_t)threads->main_id;
        vector_push(&threads->listed, oldest);
    }
    vector_sort(&threads->listed, compare_leading_key);
}

static bool runs_python(const struct python_heap *heap, const struct thread_state *state)
{
    const struct python_layout *layout = heap->layout;
    /* An idle state of 3.11 or 3.12 points at a _PyCFrame inside itself. */
    return state->frame && (layout->minor >= 13 || state->frame - state->address > 2 * PYTHON_MAX_STRUCT);
}

size_t python_threads_find(struct python_threads *threads, const struct python_heap *heap, int32_t id,
                           struct thread_state states[MAX_STATES_OF_THREAD])
{
    size_t count = 0, end = vector_rank(&threads->listed, (uint32_t)id);
    for (size_t i = end;
         i-- && threads->listed.items[i].thread == (uint32_t)id && count < MAX_STATES_OF_THREAD;)
        count += read_state(heap, threads->listed.items[i].address, &states[count]) &&
                 states[count].native_id == threads->listed.items[i].native_id &&
                 runs_python(heap, &states[count]);
    if (count)
        return count;
    for (struct state_cursor cursor = {.heap = heap, .most = NEWEST_STATES};
         count < MAX_STATES_OF_THREAD && next_state(&cursor, &states[count]);)
        count += states[count].native_id == id && runs_python(heap, &states[count]);
    threads->is_listed &= !count;
    return count;
}

bool python_threads_name(struct python_threads *threads, const struct python_heap *heap, int32_t id,
                         uint64_t time, struct text *name)
{
    struct thread_state states[MAX_STATES_OF_THREAD];
    size_t count = python_threads_find(threads, heap, id, states);
    if (!count)
        return false;
    if (!threads->active && time >= threads->next_search) {
        threads->next_search = time + SEARCH_INTERVAL;
        /* The main interpreter is the last. */
        uint64_t modules = 0;
        for (struct state_cursor cursor = {.heap = heap}; next_interpreter(&cursor);)
            modules = python_pointer(heap, cursor.interpreter + heap->layout->interpreter.modules);
        threads->active =
            python_module_global(heap, python_dict_by_name(heap, modules, "threading"), "_active");
    }
    if (!python_has_type(heap, threads->active, "dict"))
        threads->active = 0;
    uint64_t string =
        python_attribute(heap, python_dict_by_number(heap, threads->active, states[0].ident), "_name");
    return python_has_type(heap, string, "str") && python_string(heap, string, name);
}

static uint64_t gil_of(const struct python_heap *heap, uint64_t interpreter)
{
    const struct python_layout *layout = heap->layout;
    return layout->minor == 11 ? layout->runtime + layout->interpreter.gil
                               : python_pointer(heap, interpreter + layout->interpreter.gil);
}

uint64_t python_gil_around(const struct python_heap *heap, uint64_t address)
{
    const struct python_layout *layout = heap->layout;
    for (struct state_cursor cursor = {.heap = heap}; next_interpreter(&cursor);) {
        uint64_t gil = gil_of(heap, cursor.interpreter);
        if (gil && address - gil < (layout->word == 4 ? GIL_SIZE_32 : GIL_SIZE_64))
            return gil;
    }
    return 0;
}

int32_t python_gil_holder(const struct python_heap *heap, uint64_t gil)
{
    const struct python_layout *layout = heap->layout;
    uint8_t copy[(GIL_LOCKED_WORD + 1) * sizeof(uint64_t)];
    struct thread_state state;
    if (!memory_read(heap->memory, gil, copy, sizeof copy) ||
        copy[(size_t)GIL_LOCKED_WORD * layout->word] != 1 ||
        !read_state(heap, python_word_at(layout, copy, GIL_HOLDER_WORD * layout->word), &state))
        return OWNER_UNKNOWN;
    return state.native_id > 0 ? state.native_id : OWNER_UNKNOWN;
}

bool python_is_collecting(const struct python_heap *heap, const struct thread_state *state)
{
    uint64_t collecting, gc = state->interpreter + heap->layout->interpreter.gc;
    return memory_read_word(heap->memory, gc + heap->layout->gc_collecting, sizeof(int32_t), &collecting) &&
           collecting == 1 && python_gil_holder(heap, gil_of(heap, state->interpreter)) == state->native_id;
}
