#include "runtime/cpython/snapshot.h"

/* enum _frameowner. From OWNED_BY_C_STACK on, a frame is a marker and runs no function. */
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_C_STACK = 3, LAST_OWNER = 4 };
enum { SMALLEST_PAGE = 4096, RECENT_CODES = 8, STACK_REFERENCE_TAG = 1 };
/* A chain that breaks off sooner was caught as it changed; a longer one has met a limit. */
enum { FRAMES_WORTH_KEEPING = 64 };

struct chain_reader {
    struct python_snapshot *snapshot;
    const struct python_heap *heap;
    const struct python_layout *layout;
    struct memory *stack;
    uint32_t frame_size;
    bool follows_generator;
    uint64_t window_start, window_size;
    uint8_t window[SMALLEST_PAGE + PYTHON_MAX_STRUCT];
};

/* A function's callers lie just below it, so one read brings the page up to there. A generator stands alone.
 */
static const uint8_t *fetch(struct chain_reader *reader, uint64_t address, size_t size,
                            uint8_t copy[PYTHON_MAX_STRUCT])
{
    uint64_t offset = address - reader->window_start;
    if (offset < reader->window_size && offset + size <= reader->window_size)
        return reader->window + offset;
    if (memory_read(reader->stack, address, copy, size))
        return copy;
    offset = reader->follows_generator ? 0 : address % SMALLEST_PAGE;
    reader->window_start = address - offset;
    bool was_read = memory_read(reader->heap->memory, reader->window_start, reader->window, offset + size);
    reader->window_size = was_read ? offset + size : 0;
    return was_read ? reader->window + offset : NULL;
}

enum link { LINK_BROKEN, LINK_FUNCTION, LINK_MARKER };

/* Copies the frame at `address`, and moves that on to its caller. */
static enum link follow(struct chain_reader *reader, uint64_t *address)
{
    const struct python_layout *layout = reader->layout;
    struct python_snapshot *snapshot = reader->snapshot;
    uint8_t copy[PYTHON_MAX_STRUCT];
    const uint8_t *frame = *address ? fetch(reader, *address, reader->frame_size, copy) : NULL;
    if (!frame || frame[layout->frame.owner] > LAST_OWNER || snapshot->frame_count == MAX_PYTHON_FRAMES)
        return LINK_BROKEN;
    *address = python_word_at(layout, frame, layout->frame.previous);
    if (frame[layout->frame.owner] >= OWNED_BY_C_STACK)
        return LINK_MARKER;
    reader->follows_generator = frame[layout->frame.owner] == OWNED_BY_GENERATOR;
    snapshot->frames[snapshot->frame_count++] = (struct python_frame){
        .code = python_word_at(layout, frame, layout->frame.code) & ~(uint64_t)STACK_REFERENCE_TAG,
        .instruction = python_word_at(layout, frame, layout->frame.instruction),
        .is_generator = reader->follows_generator};
    return LINK_FUNCTION;
}

static bool end_segment(struct python_snapshot *snapshot, uint32_t first, uint64_t marker)
{
    if (snapshot->segment_count == MAX_SEGMENTS)
        return false;
    snapshot->segments[snapshot->segment_count++] =
        (struct segment){.marker = marker, .first = first, .count = snapshot->frame_count - first};
    return true;
}

static void break_off(struct python_snapshot *snapshot, uint32_t first)
{
    if (snapshot->frame_count < FRAMES_WORTH_KEEPING)
        snapshot->frame_count = first;
    snapshot->unfinished = (struct segment){.first = first, .count = snapshot->frame_count - first};
}

static void follow_entry_frames(struct chain_reader *reader, uint64_t frame)
{
    struct python_snapshot *snapshot = reader->snapshot;
    uint32_t first = snapshot->frame_count;
    for (;;) {
        uint64_t address = frame;
        enum link link = follow(reader, &frame);
        if (link == LINK_BROKEN || (link == LINK_MARKER && !end_segment(snapshot, first, address)))
            break;
        if (link == LINK_MARKER)
            first = snapshot->frame_count;
    }
    if (snapshot->frame_count > first)
        break_off(snapshot, first);
}

struct cframe {
    uint64_t address, frame, previous;
};

static bool read_cframe(struct chain_reader *reader, uint64_t address, struct cframe *cframe)
{
    const struct python_layout *layout = reader->layout;
    uint8_t copy[PYTHON_MAX_STRUCT];
    size_t size = layout->cframe.previous + layout->word;
    if (!address || (!memory_read(reader->stack, address, copy, size) &&
                     !memory_read(reader->heap->memory, address, copy, size)))
        return false;
    *cframe = (struct cframe){.address = address,
                              .frame = python_word_at(layout, copy, layout->cframe.frame),
                              .previous = python_word_at(layout, copy, layout->cframe.previous)};
    return true;
}

/* A segment runs from a _PyCFrame's frame up to that of the one before. */
static bool follow_segment(struct chain_reader *reader, uint64_t frame, uint64_t end)
{
    for (unsigned markers = 0; frame != end;) {
        enum link link = follow(reader, &frame);
        if (link == LINK_BROKEN || (link == LINK_MARKER && markers++))
            return false;
    }
    return true;
}

static void follow_cframes(struct chain_reader *reader, uint64_t innermost)
{
    struct python_snapshot *snapshot = reader->snapshot;
    struct cframe inner, outer;
    if (!read_cframe(reader, innermost, &inner))
        return;
    for (bool is_innermost = true; read_cframe(reader, inner.previous, &outer); is_innermost = false) {
        uint32_t first = snapshot->frame_count;
        if (!follow_segment(reader, inner.frame, outer.frame) ||
            !end_segment(snapshot, first, inner.address)) {
            /* The interpreter links a _PyCFrame in before it fills it in. */
            if (!is_innermost || snapshot->frame_count >= FRAMES_WORTH_KEEPING) {
                break_off(snapshot, first);
                return;
            }
            snapshot->frame_count = first;
        }
        inner = outer;
    }
}

static void take_fingerprints(struct python_snapshot *snapshot, const struct python_heap *heap,
                              struct python_codes *codes)
{
    codes->new_count = 0;
    for (uint32_t i = 0; i < snapshot->frame_count; i++) {
        struct python_frame *frame = &snapshot->frames[i];
        if (python_code_is_long_lived(codes, frame->code))
            continue;
        for (uint32_t back = 1; back <= MIN(i, RECENT_CODES) && !frame->fingerprint; back++)
            if (snapshot->frames[i - back].code == frame->code)
                frame->fingerprint = snapshot->frames[i - back].fingerprint;
        frame->fingerprint = frame->fingerprint ?: python_codes_note(codes, heap, frame->code);
    }
}

void python_snapshot_take(struct python_snapshot *snapshot, const struct python_heap *heap,
                          const struct sampled_thread *thread, struct python_threads *threads,
                          struct python_codes *codes)
{
    const struct python_layout *layout = heap->layout;
    snapshot->thread = thread->id;
    snapshot->frame_count = snapshot->segment_count = snapshot->unfinished.count = 0;
    struct chain_reader reader = {.snapshot = snapshot,
                                  .heap = heap,
                                  .layout = layout,
                                  .stack = thread->stack,
                                  .frame_size = MAX(MAX(layout->frame.previous, layout->frame.code),
                                                    MAX(layout->frame.instruction, layout->frame.owner)) +
                                                layout->word};
    struct thread_state states[MAX_STATES_OF_THREAD];
    size_t count = python_threads_find(threads, heap, thread->id, states);
    for (size_t i = 0; i < count; i++)
        (layout->minor >= 13 ? follow_entry_frames : follow_cframes)(&reader, states[i].frame);
    snapshot->is_collecting = count && !thread->call && python_is_collecting(heap, &states[0]);
    take_fingerprints(snapshot, heap, codes);
}
