/*
 * From machine frames to JavaScript's. Optimised code tells its functions by its pc alone. An interpreted
 * frame has the pc of a builtin, so its function and place are taken from its slots.
 */
#include "runtime/v8/v8.h"

static uint64_t slot_of(const struct sampled_thread *thread, const struct unwound_frame *frame,
                        int32_t offset)
{
    uint64_t value, address = frame->frame_pointer + (uint64_t)(int64_t)offset;
    return address >= frame->sp && memory_read_word(thread->stack, address, V8_WORD, &value) ? value : 0;
}

/* Code that has pushed no frame shares the frame pointer with its caller. */
static bool owns_frame(const struct sampled_thread *thread, size_t index)
{
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    if (index + 1 == thread->walk->frames.count)
        return frame->in_call && frame->frame_pointer;
    return frame->frame_pointer && frame[1].sp > frame->frame_pointer;
}

static const struct v8_bytecode *find_bytecode(struct v8 *v8, const struct sampled_thread *thread,
                                               const struct unwound_frame *frame, uint64_t bytecode)
{
    struct v8_bytecode_query query = {.bytecode = bytecode,
                                      .closure = slot_of(thread, frame, v8->layout.frame.function),
                                      .feedback = slot_of(thread, frame, v8->layout.frame.feedback),
                                      .time = v8->time,
                                      .has_ended = v8->process->has_ended};
    return v8_bytecodes_find(&v8->bytecodes, &v8->functions, &v8->heap, &query);
}

static struct managed_frame frame_in_bytecode(const struct v8_bytecode *bytecode, int64_t offset)
{
    if (!bytecode || offset < 0)
        return v8_frame_at(bytecode ? bytecode->function : NULL, V8_NO_POSITION);
    return v8_frame_at(bytecode->function, v8_positions_find(&bytecode->positions, (uint64_t)offset).source);
}

/* The interpreter counts from the tagged pointer to the array. It stores its register only before a call. */
static int64_t bytecode_offset(const struct v8 *v8, const struct sampled_thread *thread, size_t index,
                               uint64_t array)
{
    const struct v8_layout *layout = &v8->layout;
    const struct registers *registers = thread->registers;
    unsigned array_register = (unsigned)layout->registers.bytecode;
    unsigned offset_register = (unsigned)layout->registers.bytecode_offset;
    uint64_t saved = slot_of(thread, &thread->walk->frames.items[index], layout->frame.bytecode_offset);
    if (v8_is_pointer(saved)) /* A baseline frame. */
        return -1;
    int64_t first = layout->bytecode.data - 1;
    if (index == 0 && registers_has(registers, array_register) && registers_has(registers, offset_register) &&
        registers->value[array_register] == array &&
        registers->value[offset_register] - (uint64_t)first < v8_array_length(&v8->heap, array))
        return (int64_t)registers->value[offset_register] - first;
    return v8_integer(saved) - first;
}

/* Any other kind of frame has a small integer in place of the context. */
static bool is_javascript(const struct v8 *v8, const struct sampled_thread *thread, size_t index)
{
    return owns_frame(thread, index) &&
           v8_is_pointer(slot_of(thread, &thread->walk->frames.items[index], v8->layout.frame.context));
}

/* A builtin with a frame of its own fills in the closure, and leaves the slots below as a dead frame had
 * them. */
static bool has_other_closure(struct v8 *v8, const struct sampled_thread *thread,
                              const struct unwound_frame *frame, const struct v8_bytecode *bytecode)
{
    uint64_t shared = v8_shared_of(&v8->heap, slot_of(thread, frame, v8->layout.frame.function));
    const struct v8_function *function = v8_functions_find(&v8->functions, &v8->heap, shared);
    return shared && (!function || !bytecode || function->name != bytecode->function->name);
}

/* Appends the function of an interpreted or baseline frame. */
static void expand_slots(struct v8 *v8, const struct sampled_thread *thread, size_t index, bool must_be_one,
                         managed_frame_vector *frames)
{
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    uint64_t array = slot_of(thread, frame, v8->layout.frame.bytecode);
    if (!is_javascript(v8, thread, index) || !v8_is_pointer(array))
        return;
    const struct v8_bytecode *bytecode = find_bytecode(v8, thread, frame, array);
    if (!must_be_one && !frame->in_call && has_other_closure(v8, thread, frame, bytecode))
        return;
    if (bytecode || must_be_one || v8_cast(&v8->heap, array, v8->layout.type.bytecode))
        vector_push(frames, frame_in_bytecode(bytecode, bytecode_offset(v8, thread, index, array)));
}

static enum expansion expand_builtin(struct v8 *v8, const struct sampled_thread *thread, size_t index,
                                     enum v8_builtin_kind kind, managed_frame_vector *frames)
{
    bool may_be_interpreter = kind == V8_BUILTIN_INTERPRETER || kind == V8_BUILTIN_UNNAMED;
    if (thread->walk->frames.items[index].in_call && !may_be_interpreter) {
        vector_push(frames, {.name = NULL});
        return EXPANSION_FIXED;
    }
    expand_slots(v8, thread, index, kind == V8_BUILTIN_INTERPRETER || kind == V8_BUILTIN_HANDLER, frames);
    /* While it moves its return address, the frame pointer leads past its caller. */
    if (kind == V8_BUILTIN_FORWARDER && !frames->count && is_javascript(v8, thread, index) &&
        thread->walk->frames.items[index].rule_source == SOURCE_FRAME_POINTER)
        vector_push(frames, v8_frame_at(NULL, V8_NO_POSITION));
    if (!frames->count || !may_be_interpreter)
        vector_push(frames, {.name = NULL});
    return EXPANSION_FOR_THIS_SAMPLE;
}

/* Code that was first read after the sample may have taken the place of the code that ran. */
static bool is_contradicted(struct v8 *v8, const struct sampled_thread *thread, size_t index,
                            const struct v8_code *code)
{
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    if (code->loaded_at < v8->time || !owns_frame(thread, index))
        return false;
    if (code->kind == V8_CODE_REGEXP)
        return is_javascript(v8, thread, index);
    uint64_t array = slot_of(thread, frame, v8->layout.frame.bytecode), callee;
    if (frame->in_call && !is_javascript(v8, thread, index))
        return true;
    uint64_t shared = v8_shared_of(&v8->heap, slot_of(thread, frame, v8->layout.frame.function));
    const struct v8_function *function = v8_functions_find(&v8->functions, &v8->heap, shared);
    if (function && code->function && function->name == code->function->name)
        return false;
    /* The closure may have moved, so other signs decide. */
    array = v8_cast(&v8->heap, array, v8->layout.type.bytecode);
    if (code->kind == V8_CODE_BASELINE && array)
        return array != code->bytecode;
    return (function && code->function) ||
           (frame->in_call && !v8->process->has_ended &&
            !v8->process->arch->follows_call(&v8->remote.memory, frame->pc, &callee));
}

static enum expansion expand_optimized(const struct v8 *v8, const struct walk *walk, size_t index,
                                       struct v8_code *code, managed_frame_vector *frames)
{
    const struct unwound_frame *frame = &walk->frames.items[index];
    uint64_t offset = frame->pc - code->start;
    if (code->inlinings.count && !code->positions.count)
        warnings_add(v8->context->options.warnings,
                     "this Node does not record where its Maglev compiler inlines "
                     "functions, so those count as their callers; --no-maglev-inlining keeps them apart");
    if (!frame->in_call || offset < code->exits) {
        v8_code_frames(code, offset - frame->in_call, frames);
        return EXPANSION_FIXED;
    }
    /* An exit's own call, of the deoptimiser, returns to the start of the next exit. */
    const struct v8_builtin *callee =
        index ? v8_builtin_of(v8, frame[-1].identity & (IDENTITY_IN_DOUBT - 1)) : NULL;
    bool has_left = callee && callee->kind == V8_BUILTIN_DEOPTIMIZER;
    uint64_t original = has_left ? 0 : v8_code_original_return(code, &v8->heap, offset);
    v8_code_frames(code, original ? original - 1 : offset, frames);
    if (!original && !has_left && code->inlinings.count)
        vector_push(frames, v8_frame_at(NULL, V8_NO_POSITION));
    return EXPANSION_FOR_THIS_SAMPLE;
}

enum expansion v8_expand(struct runtime *runtime, const struct sampled_thread *thread, size_t index,
                         managed_frame_vector *frames)
{
    struct v8 *v8 = v8_of(runtime);
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    uint64_t identity = frame->identity & (IDENTITY_IN_DOUBT - 1);
    const struct v8_builtin *builtin = v8_builtin_of(v8, identity);
    struct v8_code *code = v8_codes_get(&v8->codes, identity);
    if (!identity)
        return EXPANSION_NONE;
    /* Among other code are the copies of the interpreter that --interpreted-frames-native-stack makes. */
    if (builtin || (code && code->kind == V8_CODE_OTHER))
        return expand_builtin(v8, thread, index, builtin ? builtin->kind : V8_BUILTIN_UNNAMED, frames);
    if (!code || is_contradicted(v8, thread, index, code)) {
        expand_slots(v8, thread, index, false, frames);
        if (!frames->count)
            vector_push(frames, v8_frame_at(NULL, V8_NO_POSITION));
        return EXPANSION_FOR_THIS_SAMPLE;
    }
    uint64_t offset = frame->pc - frame->in_call - code->start;
    if (code->kind == V8_CODE_BASELINE) {
        const struct v8_bytecode *bytecode = find_bytecode(v8, thread, frame, code->bytecode);
        vector_push(frames, frame_in_bytecode(bytecode, v8_positions_find(&code->positions, offset).source));
        return bytecode ? EXPANSION_FIXED : EXPANSION_FOR_THIS_SAMPLE;
    }
    if (code->kind == V8_CODE_OPTIMIZED)
        return expand_optimized(v8, thread->walk, index, code, frames);
    vector_push(frames, {.name = NULL});
    return EXPANSION_FIXED;
}
