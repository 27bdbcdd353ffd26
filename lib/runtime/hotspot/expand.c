#include "runtime/hotspot/expand.h"

#include "runtime/hotspot/interpreter.h"

enum { MAX_INLINE_DEPTH = 256 };
#define NO_BYTECODE UINT32_MAX

static bool add_method(struct java_code *code, uint64_t address, uint32_t bytecode_index,
                       managed_frame_vector *frames)
{
    const struct java_method *method = java_methods_find(&code->methods, &code->vm, address);
    if (!method || reuse_watch_doubts(&code->reuse, &code->vm, method->first_seen_at, code->sample_time)) {
        vector_push(frames, {.name = "[unknown]"});
        return false;
    }
    uint32_t line = bytecode_index == NO_BYTECODE ? 0 : java_method_line(&code->vm, method, bytecode_index);
    vector_push(frames, {.name = method->name,
                         .file = line ? method->file : NULL,
                         .line = line,
                         .is_inlined = frames->count > 0});
    return true;
}

static bool add_scopes(struct java_code *code, const struct blob *blob, uint32_t offset,
                       managed_frame_vector *frames)
{
    struct scope scopes[MAX_INLINE_DEPTH];
    size_t count = 0;
    for (; offset && count < MAX_INLINE_DEPTH && blob_read_scope(blob, &code->vm, offset, &scopes[count]);
         count++)
        offset = scopes[count].caller;
    bool is_whole = count && !offset && scopes[count - 1].method == blob->method;
    if (!is_whole) {
        add_method(code, blob->method, NO_BYTECODE, frames);
        return add_method(code, 0, NO_BYTECODE, frames);
    }
    while (count--)
        is_whole &= add_method(code, scopes[count].method, scopes[count].bytecode_index, frames);
    return is_whole;
}

/*
 * A point describes the instructions before it. Unless the VM runs with DebugNonSafepoints, only calls and
 * safepoints have one, and between those the next is the best that is known.
 */
static enum expansion expand_nmethod(struct java_code *code, const struct blob *blob,
                                     const struct own_step_query *query, managed_frame_vector *frames)
{
    if (java_frame_is_in_call_stub(code, blob, query))
        return EXPANSION_FOR_THIS_SAMPLE;
    uint64_t pc = query->registers->pc;
    bool is_deoptimized = blob_is_deopt_handler(blob, pc);
    if (is_deoptimized)
        memory_read_word(query->stack,
                         query->registers->value[code->arch->arch->stack_pointer] + blob->original_pc_offset,
                         VM_WORD, &pc);
    bool is_in_prologue = pc < blob->frame_complete;
    const struct code_point *point =
        is_in_prologue ? NULL : blob_next_point(blob, pc + !(query->in_call || is_deoptimized));
    bool is_read = point ? add_scopes(code, blob, point->scope, frames)
                         : add_method(code, blob->method, is_in_prologue ? 0 : NO_BYTECODE, frames);
    return is_read && !is_deoptimized ? EXPANSION_FIXED : EXPANSION_FOR_THIS_SAMPLE;
}

static enum expansion expand_interpreted(struct java_code *code, const struct blob *blob,
                                         const struct own_step_query *query, managed_frame_vector *frames)
{
    struct interpreted_frame frame;
    const struct java_method *method = interpreted_frame_read(code, query, &frame)
                                           ? java_methods_find(&code->methods, &code->vm, frame.method)
                                           : NULL;
    if (!method)
        vector_push(frames, {.name = blob->name});
    else if (MIN(code->reuse.blind_at, method->first_seen_at) > code->sample_time + SHORTEST_REUSE)
        vector_push(frames, {.name = "[unknown]"});
    else
        add_method(code, frame.method, frame.bytecode_index, frames);
    return EXPANSION_FOR_THIS_SAMPLE;
}

static enum expansion expand_stub(struct java_code *code, const struct blob *blob,
                                  const struct unwound_frame *frame, managed_frame_vector *frames)
{
    const struct routine *routine = routines_find(&code->routines, &code->vm, frame->address);
    const char *name = routine && *routine->name ? routine->name : blob->name;
    vector_push(frames, {.name = frame->pc == code->call_stub_return ? "call_stub" : name});
    return EXPANSION_FIXED;
}

enum expansion java_expand(struct java_code *code, const struct sampled_thread *thread, size_t index,
                           managed_frame_vector *frames)
{
    const struct unwound_frame *frame = &thread->walk->frames.items[index];
    const struct blob *blob =
        map_get_pointer(&code->cache.by_identity, frame->identity & (IDENTITY_IN_DOUBT - 1));
    if (!blob)
        return EXPANSION_NONE;
    struct registers registers = {.pc = frame->pc};
    registers_set(&registers, code->arch->arch->stack_pointer, frame->sp);
    registers_set(&registers, code->arch->arch->frame_pointer, frame->frame_pointer);
    struct own_step_query query = {.registers = index ? &registers : thread->registers,
                                   .in_call = frame->in_call,
                                   .stack = thread->stack};
    if (blob->kind == BLOB_INTERPRETER)
        return expand_interpreted(code, blob, &query, frames);
    return blob->name ? expand_stub(code, blob, frame, frames) : expand_nmethod(code, blob, &query, frames);
}
