#include "runtime/hotspot/interpreter.h"

#include <string.h>

/* From the frame pointer, as in frame_x86.hpp and frame_aarch64.hpp. */
enum { RETURN_SLOT = 8, CALLER_SP_SLOT = -8, LAST_SP_SLOT = -16, METHOD_SLOT = -24 };
enum { ENTRY_SIZE = 1024, MAX_FRAME_SIZE = 1 << 20 };

static bool read_slot(const struct own_step_query *query, uint64_t base, int offset, uint64_t *value)
{
    return read_stack(query, base + (uint64_t)(int64_t)offset, value);
}

/* On AArch64 an interpreted caller's sp lies below room that it has reserved, and the callee moves into that.
 */
static void rise_to(const struct java_arch *java, struct return_site *caller, uint64_t sp)
{
    if (java->has_link_register)
        caller->sp = MAX(caller->sp, sp);
}

static bool is_entering(struct java_code *code, const struct own_step_query *query,
                        struct return_site *caller)
{
    uint64_t pc = query->registers->pc;
    const struct routine *codelet = routines_find(&code->routines, &code->vm, pc);
    if (!codelet || !starts_with(codelet->name, "method entry point"))
        return false;
    uint8_t bytes[ENTRY_SIZE];
    struct memory *memory = &code->vm.remote.memory;
    size_t size =
        memory->read(memory, codelet->start, bytes, (size_t)MIN(codelet->end - codelet->start, sizeof bytes));
    return code->arch->is_entering(bytes, size, (size_t)(pc - codelet->start), query, caller);
}

/*
 * A frame notes its sp for as long as it is in a call of Java code. Away from calls and returns, such a frame
 * is that of some caller, with any number of compiled frames in between: the innermost one is already gone.
 */
static bool is_of_a_caller(struct java_code *code, const struct own_step_query *query, uint64_t fp)
{
    uint64_t last_sp = 0;
    if (!read_slot(query, fp, LAST_SP_SLOT, &last_sp) || !last_sp)
        return false;
    const struct routine *codelet = routines_find(&code->routines, &code->vm, query->registers->pc);
    return codelet && !strstr(codelet->name, "invoke") && !strstr(codelet->name, "entry point");
}

static bool read_built(struct java_code *code, const struct own_step_query *query,
                       struct interpreted_frame *frame)
{
    const struct java_arch *java = code->arch;
    uint64_t fp = frame->caller.fp, depth = fp - register_value(query, java->arch->stack_pointer), saved = 0;
    if (depth > MAX_FRAME_SIZE || is_of_a_caller(code, query, fp) ||
        !read_slot(query, fp, RETURN_SLOT, &frame->caller.pc) ||
        !read_slot(query, fp, 0, &frame->caller.fp) ||
        !read_slot(query, fp, CALLER_SP_SLOT, &frame->caller.sp))
        return false;
    rise_to(java, &frame->caller, fp + RETURN_SLOT + VM_WORD);
    if (depth >= -METHOD_SLOT)
        read_slot(query, fp, METHOD_SLOT, &frame->method);
    const struct java_method *method = java_methods_find(&code->methods, &code->vm, frame->method);
    if (!method || frame->caller.sp <= fp)
        return false;
    if (depth < (uint64_t)-java->bytecode_slot || !method->bytecode_size)
        return true;
    /* The slot is brought up to date only for calls. */
    read_slot(query, fp, java->bytecode_slot, &saved);
    uint64_t live = query->in_call ? 0 : register_value(query, java->bytecode_register);
    uint64_t index = (live - method->bytecode < method->bytecode_size ? live : saved) - method->bytecode;
    frame->bytecode_index = (uint32_t)index;
    return index < method->bytecode_size;
}

bool interpreted_frame_read(struct java_code *code, const struct own_step_query *query,
                            struct interpreted_frame *frame)
{
    const struct java_arch *java = code->arch;
    *frame = (struct interpreted_frame){.method = register_value(query, java->method_register),
                                        .caller = {.pc = register_value(query, java->return_register),
                                                   .sp = register_value(query, java->caller_sp_register),
                                                   .fp = register_value(query, java->arch->frame_pointer),
                                                   .has_fp = true}};
    if (query->in_call)
        return read_built(code, query, frame);
    if (java->is_leaving(&code->vm.remote.memory, query, &frame->caller))
        frame->method = 0;
    else if (!is_entering(code, query, &frame->caller))
        return read_built(code, query, frame);
    rise_to(java, &frame->caller, register_value(query, java->arch->stack_pointer));
    return true;
}
