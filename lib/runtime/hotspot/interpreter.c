#include "runtime/hotspot/interpreter.h"

#include <string.h>

#include "arch/x86_64/x86_64.h"

/* From rbp, as in cpu/x86/frame_x86.hpp. */
enum { RETURN_SLOT = 8, CALLER_SP_SLOT = -8, METHOD_SLOT = -24, BYTECODE_SLOT = -64 };
enum { ENTRY_SIZE = 1024, EXIT_SIZE = 12, MAX_INTERPRETED_FRAME = 1 << 20 };

static bool read_slot(const struct own_step_query *query, uint64_t base, int offset, uint64_t *value)
{
    return memory_read_word(query->stack, base + (uint64_t)(int64_t)offset, VM_WORD, value);
}

static uint64_t value_of(const struct own_step_query *query, unsigned number)
{
    return registers_has(query->registers, number) ? query->registers->value[number] : 0;
}

/* The offset of a byte string, or SIZE_MAX. */
static size_t find_bytes(const uint8_t *bytes, size_t size, const char *wanted)
{
    const uint8_t *found = memmem(bytes, size, wanted, strlen(wanted));
    return found ? (size_t)(found - bytes) : SIZE_MAX;
}

/*
 * A method is entered with its Method in rbx and the caller's rsp in r13. It pops the return address to make
 * room for its locals, and pushes it again to begin the frame. Intrinsics, such as Math.sqrt, make no frame.
 */
static bool read_entry(struct java_code *code, const struct own_step_query *query,
                       struct interpreted_frame *frame)
{
    static const char pop_return[] = "\x58\x4c\x8d\x74"; /* pop rax; lea r14, [rsp + ...] */
    static const char push_return[] = "\x50\x55\x48";    /* push rax; push rbp; mov rbp, rsp */
    enum { AT_PUSH_FP = 1, AT_PUSH_SP = 5 };
    uint64_t pc = query->registers->pc, sp = value_of(query, X86_RSP);
    const struct routine *codelet = routines_find(&code->routines, &code->vm, pc);
    if (!codelet || !starts_with(codelet->name, "method entry point"))
        return false;
    uint8_t bytes[ENTRY_SIZE];
    struct memory *memory = &code->vm.remote.memory;
    size_t size =
        memory->read(memory, codelet->start, bytes, (size_t)MIN(codelet->end - codelet->start, sizeof bytes));
    size_t pop = find_bytes(bytes, size, pop_return), push = find_bytes(bytes, size, push_return);
    uint64_t at = pc - codelet->start;
    if (push != SIZE_MAX && at > push + AT_PUSH_SP)
        return false;
    frame->method = value_of(query, X86_RBX);
    frame->caller.sp = value_of(query, X86_R13);
    if (push == SIZE_MAX || at <= pop || at == push + AT_PUSH_FP) {
        read_slot(query, sp, 0, &frame->caller.pc);
    } else if (at <= push) {
        frame->caller.pc = value_of(query, X86_RAX);
    } else {
        read_slot(query, sp, RETURN_SLOT, &frame->caller.pc);
        read_slot(query, sp, 0, &frame->caller.fp);
    }
    return true;
}

/* A method ends with `leave; pop A; mov rsp, B; jmp A`, where rbp is the caller's after the first. */
static bool read_exit(struct java_code *code, const struct own_step_query *query,
                      struct interpreted_frame *frame)
{
    static const struct {
        const char *bytes;
        uint8_t return_register, sp_register;
    } exits[] = {
        {"\xc9\x41\x5d\x48\x8b\xe3", X86_R13, X86_RBX},
        {"\xc9\x5f\x49\x8b\xe3", X86_RDI, X86_R11}, /* Of a native method. */
    };
    uint8_t bytes[2 * EXIT_SIZE];
    if (!memory_read(&code->vm.remote.memory, query->registers->pc - EXIT_SIZE, bytes, sizeof bytes))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        size_t leave = find_bytes(bytes, sizeof bytes, exits[i].bytes);
        if (leave >= EXIT_SIZE || EXIT_SIZE - leave > strlen(exits[i].bytes))
            continue;
        frame->caller.sp = value_of(query, exits[i].sp_register);
        frame->caller.pc = value_of(query, exits[i].return_register);
        if (leave == EXIT_SIZE - 1)
            read_slot(query, value_of(query, X86_RSP), 0, &frame->caller.pc);
        return true;
    }
    return false;
}

static bool read_built(struct java_code *code, const struct own_step_query *query,
                       struct interpreted_frame *frame)
{
    uint64_t fp = value_of(query, X86_RBP), sp = value_of(query, X86_RSP), saved = 0;
    uint64_t depth = fp - sp;
    if (fp < sp || depth > MAX_INTERPRETED_FRAME || !read_slot(query, fp, RETURN_SLOT, &frame->caller.pc) ||
        !read_slot(query, fp, 0, &frame->caller.fp) ||
        !read_slot(query, fp, CALLER_SP_SLOT, &frame->caller.sp))
        return false;
    frame->method = value_of(query, X86_RBX);
    if (depth >= -METHOD_SLOT)
        read_slot(query, fp, METHOD_SLOT, &frame->method);
    const struct java_method *method = java_methods_find(&code->methods, &code->vm, frame->method);
    if (!method || frame->caller.sp <= fp)
        return false;
    if (depth < -BYTECODE_SLOT || !method->bytecode_size)
        return true;
    /* The slot is brought up to date only for calls. */
    read_slot(query, fp, BYTECODE_SLOT, &saved);
    uint64_t live = query->in_call ? 0 : value_of(query, X86_R13);
    uint64_t index = (live - method->bytecode < method->bytecode_size ? live : saved) - method->bytecode;
    frame->bytecode_index = (uint32_t)index;
    return index < method->bytecode_size;
}

bool interpreted_frame_read(struct java_code *code, const struct own_step_query *query,
                            struct interpreted_frame *frame)
{
    *frame = (struct interpreted_frame){.caller = {.fp = value_of(query, X86_RBP), .has_fp = true}};
    return (!query->in_call && (read_entry(code, query, frame) || read_exit(code, query, frame))) ||
           read_built(code, query, frame);
}
