#include "runtime/mono/interpreter/interpreter.h"

#include "base/alloc.h"
#include "base/string_table.h"
#include "runtime/mono/interpreter/heap_frames.h"
#include "runtime/mono/jit/method_name.h"
#include "runtime/mono/source/sequence_points.h"

/* InterpFrame, in words (mono/mini/interp/interp-internals.h). Its data lies in the loop's native frame. */
enum { FRAME_PARENT, FRAME_METHOD, FRAME_DATA_IN_6_8 = 4, FRAME_DATA_IN_5_14 = 6 };
enum { MAX_LOOP_LOCALS = 1024, MAX_METHODS = 1 << 20, WALKS_BEFORE_WARNING = 20 };

struct interpreted_method {
    const char *name;
    struct method_origin origin;
    uint64_t epoch;
};

struct interpreter {
    struct mono_sources *sources;
    struct jit_code *jit;
    struct mono_assemblies *assemblies;
    struct map by_address; /* From an InterpMethod to its position in `methods` + 1. */
    VECTOR(struct interpreted_method) methods;
    struct string_table names;
    /* Where the frames are on the stack: how far below its caller's sp the loop keeps its callee's frame. */
    uint32_t callee_distance;
    unsigned data_word;
    struct heap_frames heap;
    size_t heap_frames_left; /* In this walk: one past the next to give. */
    uint64_t walks_without_snapshot;
};

struct interpreter *interpreter_create(struct code_range loop, struct mono_sources *sources,
                                       struct jit_code *jit, struct mono_assemblies *assemblies)
{
    struct interpreter *interpreter = xcalloc(1, sizeof *interpreter);
    interpreter->sources = sources;
    interpreter->jit = jit;
    interpreter->assemblies = assemblies;
    interpreter->heap.loop = loop;
    interpreter->heap.word = sources->reader.arch->word_size;
    interpreter->heap.stack_pointer = sources->reader.arch->stack_pointer;
    return interpreter;
}

void interpreter_destroy(struct interpreter *interpreter)
{
    if (!interpreter)
        return;
    map_deinit(&interpreter->by_address);
    vector_deinit(&interpreter->methods);
    string_table_deinit(&interpreter->names);
    free(interpreter);
}

bool interpreter_needs_snapshot(const struct interpreter *interpreter)
{
    return !interpreter->callee_distance;
}

void interpreter_snapshot(struct interpreter *interpreter, const struct sampled_thread *thread,
                          struct memory *heap)
{
    interpreter->walks_without_snapshot = 0;
    heap_frames_copy(&interpreter->heap, thread, heap);
}

void interpreter_begin_walk(struct interpreter *interpreter)
{
    interpreter->heap_frames_left = interpreter->heap.count;
}

/* An InterpMethod starts with its MonoMethod, and lasts as long as its domain. */
static const struct interpreted_method *find_method(struct interpreter *interpreter, uint64_t address)
{
    const uint64_t *position = map_find(&interpreter->by_address, address);
    struct interpreted_method *known = position ? &interpreter->methods.items[*position - 1] : NULL;
    uint64_t epoch = jit_code_epoch(interpreter->jit, LIVES_WITH_DOMAIN);
    if ((known && known->epoch == epoch) || interpreter->methods.count >= MAX_METHODS)
        return known;
    struct mono_reader *reader = &interpreter->sources->reader;
    remote_refresh(&reader->remote);
    uint64_t method = remote_pointer(&reader->remote, address);
    AUTO_FREE char *name = mono_method_name(&reader->remote, &reader->layout, method);
    /* What was freed since the sample was still there for it. */
    if (!name)
        return known;
    if (!known) {
        vector_push(&interpreter->methods, {0});
        known = &vector_last(&interpreter->methods);
        *map_slot(&interpreter->by_address, address) = interpreter->methods.count;
    }
    *known = (struct interpreted_method){
        .name = string_table_get(&interpreter->names, string_table_add(&interpreter->names, name)),
        .origin = mono_reader_find_origin(reader, method),
        .epoch = epoch};
    return known;
}

/* A running frame has its instruction pointer only in a register, so there is no line. */
static bool push_method(struct interpreter *interpreter, uint64_t address, managed_frame_vector *frames)
{
    const struct interpreted_method *method = find_method(interpreter, address);
    if (!method)
        return false;
    vector_push(frames, {.name = method->name});
    mono_assembly_place_frame(interpreter->assemblies, method->origin.assembly, method->origin.token,
                              NO_IL_OFFSET, &vector_last(frames));
    return true;
}

static bool is_loop(const struct interpreter *interpreter, const struct walk *walk, size_t index)
{
    if (index >= walk->frames.count)
        return false;
    uint64_t address = walk->frames.items[index].pc - walk->frames.items[index].in_call;
    return address >= interpreter->heap.loop.start && address < interpreter->heap.loop.end;
}

static uint64_t stack_word(const struct interpreter *interpreter, const struct sampled_thread *thread,
                           uint64_t frame, unsigned index)
{
    unsigned word = interpreter->heap.word;
    uint64_t value;
    return memory_read_word(thread->stack, frame + index * word, word, &value) ? value : 0;
}

static bool has_data_in(const struct interpreter *interpreter, const struct sampled_thread *thread,
                        uint64_t frame, unsigned data_word, size_t index)
{
    const struct unwound_frame *native = &thread->walk->frames.items[index];
    uint64_t data = stack_word(interpreter, thread, frame, data_word);
    return data >= native[0].sp && data < native[1].sp;
}

/* Where the loop has called itself, the inner one's callee has the outer one's callee as its parent. */
static void find_callee_distance(struct interpreter *interpreter, const struct sampled_thread *thread,
                                 size_t index)
{
    const struct unwound_frame *native = &thread->walk->frames.items[index];
    for (uint32_t distance = 0; distance < MAX_LOOP_LOCALS; distance += interpreter->heap.word) {
        uint64_t frame = native[2].sp - distance;
        if (stack_word(interpreter, thread, native[1].sp - distance, FRAME_PARENT) != frame)
            continue;
        bool is_new = has_data_in(interpreter, thread, frame, FRAME_DATA_IN_6_8, index);
        if ((is_new || has_data_in(interpreter, thread, frame, FRAME_DATA_IN_5_14, index)) &&
            find_method(interpreter, stack_word(interpreter, thread, frame, FRAME_METHOD))) {
            interpreter->callee_distance = distance;
            interpreter->data_word = is_new ? FRAME_DATA_IN_6_8 : FRAME_DATA_IN_5_14;
            return;
        }
    }
}

/* 0 where the loop has only begun, and was not called by itself. */
static uint64_t find_stack_frame(const struct interpreter *interpreter, const struct sampled_thread *thread,
                                 size_t index)
{
    const struct walk *walk = thread->walk;
    const struct unwound_frame *native = &walk->frames.items[index];
    if (index + 2 < walk->frames.count && is_loop(interpreter, walk, index + 1))
        return native[2].sp - interpreter->callee_distance;
    if (index + 1 >= walk->frames.count)
        return 0;
    uint64_t frame =
        stack_word(interpreter, thread, native[1].sp - interpreter->callee_distance, FRAME_PARENT);
    /* A `finally` block that an exception runs has its data where the rest of its method does. */
    bool is_running = (index && is_loop(interpreter, walk, index - 1)) ||
                      has_data_in(interpreter, thread, frame, interpreter->data_word, index);
    return is_running ? frame : 0;
}

/* One past the frame that called it; or that came before it, where native code did. */
static size_t find_caller(const struct heap_frames *heap, size_t position)
{
    for (size_t caller = position; heap->frames[position].parent && caller > 0; caller--)
        if (heap->frames[caller - 1].address == heap->frames[position].parent)
            return caller;
    return position;
}

/* A native frame runs those that it made, and those that were made for it since the loop's next frame out. */
static enum expansion expand_from_heap(struct interpreter *interpreter, const struct sampled_thread *thread,
                                       size_t index, managed_frame_vector *frames)
{
    const struct walk *walk = thread->walk;
    const struct heap_frames *heap = &interpreter->heap;
    size_t outer = index + 1, first = frames->count;
    while (outer < walk->frames.count && !is_loop(interpreter, walk, outer))
        outer++;
    bool is_outermost = outer == walk->frames.count, is_whole = true;
    uint64_t limit = !is_outermost ? walk->frames.items[outer].sp : walk->highest_address;
    while (interpreter->heap_frames_left && is_whole) {
        const struct heap_frame *frame = &heap->frames[interpreter->heap_frames_left - 1];
        if (frame->native_stack >= limit)
            break;
        if (frame->native_stack == IN_ANY_NATIVE_FRAME || frame->native_stack >= walk->frames.items[index].sp)
            is_whole = push_method(interpreter, frame->method, frames);
        interpreter->heap_frames_left = find_caller(heap, interpreter->heap_frames_left - 1);
    }
    for (size_t low = first, high = frames->count; low + 1 < high; low++, high--) {
        struct managed_frame inner = frames->items[low];
        frames->items[low] = frames->items[high - 1];
        frames->items[high - 1] = inner;
    }
    /* Another thread may have had this id. */
    if (is_outermost && frames->count == first)
        heap_frames_forget(&interpreter->heap, thread->id);
    if (!is_whole || (heap->is_cut && !interpreter->heap_frames_left))
        return EXPANSION_CUT;
    return frames->count > first ? EXPANSION_FOR_THIS_SAMPLE : EXPANSION_NONE;
}

/* The native frame stays, and its callers go, since methods are missing between them. */
static enum expansion give_up(struct interpreter *interpreter, const struct sampled_thread *thread,
                              managed_frame_vector *frames)
{
    const struct runtime_options *options = &interpreter->sources->options;
    /* The first samples may have been taken before the interpreter was noticed. */
    if (!thread->has_snapshot && ++interpreter->walks_without_snapshot == WALKS_BEFORE_WARNING)
        warnings_add(options->warnings, "this Mono's interpreter keeps its frames on the heap, which only "
                                        "--engine ptrace can copy");
    warnings_add(options->debug_log, "the interpreter's frames of thread %d were not found", thread->id);
    vector_push(frames, {0});
    return EXPANSION_CUT;
}

enum expansion interpreter_expand(struct interpreter *interpreter, const struct sampled_thread *thread,
                                  size_t index, managed_frame_vector *frames)
{
    const struct walk *walk = thread->walk;
    if (!is_loop(interpreter, walk, index) || !mono_sources_can_read(interpreter->sources))
        return EXPANSION_NONE;
    if (thread->has_snapshot && interpreter->heap.count && !interpreter->callee_distance)
        return expand_from_heap(interpreter, thread, index, frames);
    for (size_t inner = index; inner + 2 < walk->frames.count && !interpreter->callee_distance; inner++)
        if (is_loop(interpreter, walk, inner) && is_loop(interpreter, walk, inner + 1))
            find_callee_distance(interpreter, thread, inner);
    if (!interpreter->callee_distance)
        return give_up(interpreter, thread, frames);
    uint64_t frame = find_stack_frame(interpreter, thread, index);
    return frame && push_method(interpreter, stack_word(interpreter, thread, frame, FRAME_METHOD), frames)
               ? EXPANSION_FOR_THIS_SAMPLE
               : EXPANSION_NONE;
}
