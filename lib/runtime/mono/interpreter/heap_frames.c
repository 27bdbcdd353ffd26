#include "runtime/mono/interpreter/heap_frames.h"

#include <string.h>

/* All of these count words. */
enum { CONTEXT_FRAME_STACK = 5, CONTEXT_DATA_STACK = 9, CONTEXT_WORDS = 13 };              /* ThreadContext */
enum { STACK_FIRST, STACK_LAST, STACK_CURRENT, STACK_IS_MADE };                            /* FrameStack */
enum { FRAGMENT_POSITION, FRAGMENT_END, FRAGMENT_NEXT, FRAGMENT_WORDS };                   /* StackFragment */
enum { FRAME_PARENT, FRAME_METHOD, FRAME_DATA = 4, FRAME_NATIVE_STACK, FRAME_WORDS = 14 }; /* InterpFrame */
/* InterpMethod.alloca_size, after its two pointers. */
enum { METHOD_POINTERS = 2, METHOD_DATA_SIZE_OFFSET = 16 };

enum { FRAMES_IN_A_READ = 128, MAX_FRAGMENTS = 1024, MAX_FRAGMENT_SIZE = 1 << 24, FRAGMENT_ALIGNMENT = 8 };
/* How far into the stack the interpreter is looked for, and how far its own native frame may reach. */
enum {
    SEARCH_DEPTH = 64 * 1024,
    LOOP_FRAME_SIZE = 512,
    MAX_PROBES_FOR_CONTEXT = 512,
    LOWEST_ADDRESS = 1 << 16
};

static uint64_t word_in(const struct heap_frames *copy, const uint8_t *bytes, size_t index)
{
    uint64_t value = 0;
    memcpy(&value, bytes + index * copy->word, copy->word);
    return value;
}

struct context {
    uint64_t first, current; /* Fragments of the stack of frames. */
    uint64_t current_data;
};

static bool is_frame_stack(const struct heap_frames *copy, const uint8_t *bytes, size_t start)
{
    for (size_t field = STACK_FIRST; field < STACK_IS_MADE; field++)
        if (word_in(copy, bytes, start + field) < LOWEST_ADDRESS)
            return false;
    return (uint32_t)word_in(copy, bytes, start + STACK_IS_MADE) == 1;
}

static bool read_context(const struct heap_frames *copy, struct memory *heap, uint64_t address,
                         struct context *context)
{
    uint8_t bytes[CONTEXT_WORDS * sizeof(uint64_t)];
    if (address < LOWEST_ADDRESS || address % (2 * copy->word) ||
        !memory_read(heap, address, bytes, CONTEXT_WORDS * copy->word) ||
        !is_frame_stack(copy, bytes, CONTEXT_FRAME_STACK) || !is_frame_stack(copy, bytes, CONTEXT_DATA_STACK))
        return false;
    *context = (struct context){.first = word_in(copy, bytes, CONTEXT_FRAME_STACK + STACK_FIRST),
                                .current = word_in(copy, bytes, CONTEXT_FRAME_STACK + STACK_CURRENT),
                                .current_data = word_in(copy, bytes, CONTEXT_DATA_STACK + STACK_CURRENT)};
    return true;
}

static bool is_in_loop(const struct heap_frames *copy, uint64_t address)
{
    return address >= copy->loop.start && address < copy->loop.end;
}

/* Where the innermost return address into the interpreter lies; 0 where the thread is not in it. */
static uint64_t find_loop_on_stack(const struct heap_frames *copy, const struct sampled_thread *thread,
                                   uint64_t sp)
{
    if (is_in_loop(copy, thread->registers->pc))
        return sp;
    uint64_t value;
    for (uint64_t at = sp; at < sp + SEARCH_DEPTH && memory_read_word(thread->stack, at, copy->word, &value);
         at += copy->word)
        if (is_in_loop(copy, value))
            return at;
    return 0;
}

/* The interpreter has the context at hand throughout: in a register, or where it or a callee saved that. */
static uint64_t find_context(const struct heap_frames *copy, const struct sampled_thread *thread,
                             struct memory *heap, struct context *context)
{
    uint64_t sp = thread->registers->value[copy->stack_pointer], loop = find_loop_on_stack(copy, thread, sp),
             value;
    for (unsigned number = 0; loop && number < REGISTER_COUNT; number++)
        if (read_context(copy, heap, thread->registers->value[number], context))
            return thread->registers->value[number];
    for (uint64_t at = loop + LOOP_FRAME_SIZE, i = 0; loop && at >= sp && i < MAX_PROBES_FOR_CONTEXT;
         at -= copy->word, i++)
        if (memory_read_word(thread->stack, at, copy->word, &value) && value - sp > SEARCH_DEPTH &&
            read_context(copy, heap, value, context))
            return value;
    return 0;
}

struct fragment {
    uint64_t start, position, next;
};

static bool read_fragment(const struct heap_frames *copy, struct memory *heap, uint64_t address,
                          struct fragment *fragment)
{
    uint8_t bytes[FRAGMENT_WORDS * sizeof(uint64_t)];
    size_t size = FRAGMENT_WORDS * copy->word;
    if (!memory_read(heap, address, bytes, size))
        return false;
    *fragment = (struct fragment){.start = address + size + -size % FRAGMENT_ALIGNMENT,
                                  .position = word_in(copy, bytes, FRAGMENT_POSITION),
                                  .next = word_in(copy, bytes, FRAGMENT_NEXT)};
    return fragment->position - fragment->start <= MAX_FRAGMENT_SIZE;
}

/*
 * A callee that runs in its caller's native frame is marked with the caller's mark less one. If other frames
 * lie between the two, an exception left those, and the caller's `finally` block runs in a new native frame.
 */
static void add_frame(struct heap_frames *copy, const uint8_t *bytes, uint64_t address)
{
    struct heap_frame frame = {.address = address,
                               .parent = word_in(copy, bytes, FRAME_PARENT),
                               .method = word_in(copy, bytes, FRAME_METHOD),
                               .data = word_in(copy, bytes, FRAME_DATA),
                               .mark = word_in(copy, bytes, FRAME_NATIVE_STACK)};
    const struct heap_frame *previous = copy->count ? &copy->frames[copy->count - 1] : NULL;
    if (previous && frame.parent && frame.parent != previous->address)
        frame.native_stack = IN_ANY_NATIVE_FRAME;
    else
        frame.native_stack =
            previous && frame.mark == previous->mark - 1 ? previous->native_stack : frame.mark;
    copy->frames[copy->count++] = frame;
}

static bool copy_fragment(struct heap_frames *copy, struct memory *heap, const struct fragment *fragment)
{
    uint8_t bytes[FRAMES_IN_A_READ * FRAME_WORDS * sizeof(uint64_t)];
    size_t frame_size = FRAME_WORDS * copy->word;
    for (uint64_t address = fragment->start; address < fragment->position;) {
        size_t size = (size_t)MIN(fragment->position - address, FRAMES_IN_A_READ * frame_size);
        if (size % frame_size || !memory_read(heap, address, bytes, size))
            return false;
        if (copy->count + size / frame_size > MAX_HEAP_FRAMES) {
            size_t kept = copy->count / 2;
            memmove(copy->frames, copy->frames + copy->count - kept, kept * sizeof *copy->frames);
            copy->count = kept;
            copy->is_cut = true;
        }
        for (const uint8_t *frame = bytes; frame < bytes + size; frame += frame_size, address += frame_size)
            add_frame(copy, frame, address);
    }
    return true;
}

static bool copy_stack(struct heap_frames *copy, struct memory *heap, const struct context *context)
{
    struct fragment fragment = {.next = context->first};
    for (unsigned i = 0; i < MAX_FRAGMENTS; i++) {
        uint64_t address = fragment.next;
        if (!read_fragment(copy, heap, address, &fragment) || !copy_fragment(copy, heap, &fragment))
            return false;
        if (address == context->current)
            return true;
    }
    return false;
}

/*
 * A frame is taken before it is filled in, and until then it names whatever was last called at that depth. It
 * runs only once it has data of its own, beyond that of the frame before it.
 */
static bool is_innermost_running(const struct heap_frames *copy, struct memory *heap,
                                 const struct context *context)
{
    const struct heap_frame *caller = &copy->frames[copy->count - 2];
    struct fragment data;
    uint64_t size;
    return read_fragment(copy, heap, context->current_data, &data) && data.position != data.start &&
           memory_read_word(heap, caller->method + METHOD_POINTERS * copy->word + METHOD_DATA_SIZE_OFFSET,
                            sizeof(uint32_t), &size) &&
           data.position != caller->data + size;
}

void heap_frames_copy(struct heap_frames *copy, const struct sampled_thread *thread, struct memory *heap)
{
    struct known_thread *known = &copy->threads[(uint32_t)thread->id % KNOWN_THREADS];
    struct context context = {0};
    copy->count = 0;
    copy->is_cut = false;
    if (known->id != thread->id || !read_context(copy, heap, known->context, &context))
        *known =
            (struct known_thread){.id = thread->id, .context = find_context(copy, thread, heap, &context)};
    if (!known->context || !copy_stack(copy, heap, &context))
        copy->count = 0;
    if (copy->count > 1 && !is_innermost_running(copy, heap, &context))
        copy->count--;
}

void heap_frames_forget(struct heap_frames *copy, int32_t thread)
{
    copy->threads[(uint32_t)thread % KNOWN_THREADS].context = 0;
}
