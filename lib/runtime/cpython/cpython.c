/* CPython: puts the frames of a snapshot in the place of the interpreter's own. docs/python.md tells how. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/cpython/natives.h"
#include "runtime/cpython/snapshot.h"

struct cpython {
    struct runtime runtime;
    struct process *process;
    struct python_layout layout;
    struct python_heap heap;
    struct python_threads threads;
    struct python_codes codes;
    struct map native_kinds;
    bool has_placed_frames; /* In this walk. */
    uint32_t next_segment;
    struct python_snapshot snapshot;
};

static struct cpython *cpython_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct cpython, runtime);
}

static bool has_symbol(struct object *object, const char *name, uint64_t *address)
{
    uint64_t size;
    return object->ops->find_symbol(object, name, address, &size);
}

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    struct object *object = region->module->object;
    struct process *process = space_process(context->space);
    uint64_t address, version = 0;
    if (!has_symbol(object, "PyEval_EvalFrameEx", &address))
        return NULL;
    /* Py_Version, which is PY_VERSION_HEX, came with 3.11. A core file leaves constants out. */
    if (has_symbol(object, "Py_Version", &address) &&
        !memory_read_word(&process->memory, address + region->bias, sizeof(uint32_t), &version) &&
        object->contents)
        memory_read_word(object->contents, address, sizeof(uint32_t), &version);
    struct python_layout layout = {.word = process->arch->word_size};
    if (version >> 24 == 3 && has_symbol(object, "_PyRuntime", &address)) {
        layout.minor = version >> 16 & 0xff;
        layout.runtime = address + region->bias;
    }
    /* The 32-bit layouts are ARM's, whose 8-byte fields are aligned otherwise. */
    const char *obstacle = process->arch->packs_wide_fields ? "it is for 32-bit x86"
                                                            : python_layout_load(&layout, &process->memory);
    if (obstacle) {
        warnings_add(context->options.warnings, "showing only native frames for the Python in %s: %s",
                     region->module->path, obstacle);
        return NULL;
    }
    struct cpython *python = xcalloc(1, sizeof *python);
    python->runtime = (struct runtime){.needs_snapshot = true};
    python->process = process;
    python->layout = layout;
    python->heap = (struct python_heap){.layout = &python->layout, .memory = &process->memory};
    python->threads.main_id = process->own_pid;
    python_threads_update(&python->threads, &python->heap);
    return &python->runtime;
}

static void destroy(struct runtime *runtime)
{
    struct cpython *python = cpython_of(runtime);
    python_threads_deinit(&python->threads);
    python_codes_deinit(&python->codes);
    map_deinit(&python->native_kinds);
    free(python);
}

static void snapshot(struct runtime *runtime, const struct sampled_thread *thread, struct memory *memory)
{
    struct cpython *python = cpython_of(runtime);
    struct python_heap heap = {.layout = &python->layout, .memory = memory};
    python_snapshot_take(&python->snapshot, &heap, thread, &python->threads, &python->codes);
}

static void begin_walk(struct runtime *runtime, const struct sampled_thread *thread)
{
    (void)thread;
    struct cpython *python = cpython_of(runtime);
    struct python_snapshot *snapshot = &python->snapshot;
    /* A thread that runs in several interpreters has a chain in each. */
    qsort(snapshot->segments, snapshot->segment_count, sizeof *snapshot->segments, compare_leading_key);
    python->has_placed_frames = false;
    python->next_segment = 0;
    python_codes_begin_walk(&python->codes);
    python_threads_update(&python->threads, &python->heap);
}

/* False for a frame that Python's own tracebacks leave out, since its function has not begun. */
static bool describe(struct cpython *python, const struct python_frame *frame,
                     struct managed_frame *described)
{
    const struct python_code *code =
        python_codes_find(&python->codes, &python->heap, frame->code, frame->fingerprint);
    *described = (struct managed_frame){.name = "[unknown]"};
    if (!code)
        return true;
    uint64_t offset = frame->instruction - frame->code - python->layout.code.bytecode;
    /* Before 3.13 a new frame points just ahead of its first instruction. */
    if (offset == (uint64_t)-CODE_UNIT || (offset < code->body && !frame->is_generator))
        return false;
    /* The interpreter may link a new frame in before it stores the code or the instruction. */
    if (offset >= code->size)
        return frame != python->snapshot.frames;
    *described = (struct managed_frame){
        .name = code->name, .file = code->file, .line = python_code_line(code, offset)};
    return true;
}

static void place(struct cpython *python, const struct segment *segment, managed_frame_vector *frames)
{
    struct managed_frame described;
    for (uint32_t i = segment->count; i--;)
        if (describe(python, &python->snapshot.frames[segment->first + i], &described))
            vector_push(frames, described);
    /* A stripped build has no name for the collector. */
    if (frames->count && !python->has_placed_frames && python->snapshot.is_collecting)
        vector_last(frames).roles |= ROLE_GC;
    python->has_placed_frames |= frames->count > 0;
}

static enum expansion expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                             managed_frame_vector *frames)
{
    struct cpython *python = cpython_of(runtime);
    const struct python_snapshot *snapshot = &python->snapshot;
    if (!thread->has_snapshot || snapshot->thread != thread->id)
        return EXPANSION_NONE;
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    enum native_kind kind = python_native_kind(&python->native_kinds, frame);
    bool is_last = index + 1 == thread->walk->frames.count;
    uint64_t end = !is_last ? frame[1].sp : kind == NATIVE_EVALUATOR ? UINT64_MAX : frame->sp;
    for (; python->next_segment < snapshot->segment_count; python->next_segment++) {
        const struct segment *segment = &snapshot->segments[python->next_segment];
        if (segment->marker >= end)
            break;
        if (segment->marker >= frame->sp) {
            place(python, segment, frames);
            python->next_segment++;
            return EXPANSION_FOR_THIS_SAMPLE;
        }
        if (segment->count && kind == NATIVE_EVALUATOR) /* No native frame took these. */
            return EXPANSION_CUT;
    }
    if (kind != NATIVE_EVALUATOR)
        return kind == NATIVE_HIDDEN ? EXPANSION_FOR_THIS_SAMPLE : EXPANSION_NONE;
    python->threads.is_listed &= !frame->in_call && snapshot->segment_count;
    /* Only on its way in or out is the evaluator without a marker. */
    if (!frame->in_call && !snapshot->unfinished.count)
        return EXPANSION_FOR_THIS_SAMPLE;
    if (python->next_segment == snapshot->segment_count)
        place(python, &snapshot->unfinished, frames);
    if (!frames->count)
        vector_push(frames, {.name = NULL});
    return EXPANSION_CUT;
}

static bool name_thread(struct runtime *runtime, int32_t id, struct text *name)
{
    struct cpython *python = cpython_of(runtime);
    return python_threads_name(&python->threads, &python->heap, id, process_now(python->process), name);
}

static bool find_wait(struct runtime *runtime, const struct sampled_thread *thread, struct lock_wait *wait)
{
    if (!thread->call || !starts_with(thread->call->name, "futex"))
        return false;
    wait->kind = "gil";
    wait->address = python_gil_around(&cpython_of(runtime)->heap, thread->call->arguments[0]);
    wait->notes[0] = (uint64_t)thread->id;
    return wait->address;
}

static int32_t find_owner(struct runtime *runtime, const struct lock_wait *wait)
{
    int32_t holder = python_gil_holder(&cpython_of(runtime)->heap, wait->address);
    /* The waiter may have got it since. */
    return (uint64_t)holder == wait->notes[0] ? OWNER_UNKNOWN : holder;
}

const struct runtime_ops cpython_runtime = {
    .name = "python",
    .title = "Python",
    .file_names = (const char *const[]){"libpython[23]*", "Python", NULL},
    .module_stems = (const char *const[]){"python", "libpython", NULL},
    .role_rules = python_role_rules,
    .detect = detect,
    .destroy = destroy,
    .snapshot = snapshot,
    .begin_walk = begin_walk,
    .expand = expand,
    .name_thread = name_thread,
    .find_wait = find_wait,
    .find_owner = find_owner,
};
