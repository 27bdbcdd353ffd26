#include "arch/x86_64/x86_64.h"

#include <string.h>

#include "base/util.h"
#include "runtime/hotspot/arch/java_arch.h"

static bool has(const uint8_t *bytes, const char *wanted)
{
    return memcmp(bytes, wanted, strlen(wanted)) == 0;
}

/* The offset of a byte string, or SIZE_MAX. */
static size_t find_bytes(const uint8_t *bytes, size_t size, const char *wanted)
{
    const uint8_t *found = memmem(bytes, size, wanted, strlen(wanted));
    return found ? (size_t)(found - bytes) : SIZE_MAX;
}

/* `add rsp, N; pop rbp`, then a safepoint poll and `ret`, or a jump that passes an exception on. */
static enum epilogue find_epilogue(struct memory *code, uint64_t pc)
{
    static const char add_short[] = "\x48\x83\xc4", add_long[] = "\x48\x81\xc4"; /* add rsp, N */
    static const char compare_short[] = "\x49\x3b\x67",
                      compare_long[] = "\x49\x3b\xa7"; /* cmp rsp, [r15 + N] */
    static const char jump_if_above[] = "\x0f\x87";
    static const char old_poll[] = "\x41\x85\x02\xc3"; /* test [r10], eax; ret */
    enum { BEFORE = 8, AFTER = 4, SHORT = 4, LONG = 7, POP_RBP = 0x5d, RET = 0xc3 };
    uint8_t bytes[BEFORE + AFTER];
    if (!memory_read(code, pc - BEFORE, bytes, sizeof bytes))
        return NOT_IN_EPILOGUE;
    const uint8_t *at = bytes + BEFORE;
    if (*at == POP_RBP)
        return ONLY_RECORD_IS_LEFT;
    bool follows_pop = at[-1] == POP_RBP && (has(at - 1 - SHORT, add_short) || has(at - 1 - LONG, add_long));
    bool is_poll = has(at, old_poll) || has(at, compare_short) || has(at, compare_long);
    bool follows_poll =
        has(at, jump_if_above) && (has(at - SHORT, compare_short) || has(at - LONG, compare_long));
    return follows_pop || is_poll || follows_poll || *at == RET ? FRAME_IS_GONE : NOT_IN_EPILOGUE;
}

/*
 * It pops the return address to make room for its locals, and pushes it again to begin the frame.
 * Intrinsics, such as Math.sqrt, make no frame.
 */
static bool is_entering(const uint8_t *entry, size_t size, size_t at, const struct own_step_query *query,
                        struct return_site *caller)
{
    enum { AT_PUSH_FP = 1, AT_PUSH_SP = 5 };
    size_t pop = find_bytes(entry, size, "\x58\x4c\x8d\x74"); /* pop rax; lea r14, [rsp + ...] */
    size_t push = find_bytes(entry, size, "\x50\x55\x48");    /* push rax; push rbp; mov rbp, rsp */
    uint64_t sp = register_value(query, X86_RSP);
    if (push != SIZE_MAX && at > push + AT_PUSH_SP)
        return false;
    if (push == SIZE_MAX || at <= pop || at == push + AT_PUSH_FP) {
        read_stack(query, sp, &caller->pc);
    } else if (at > push) {
        read_stack(query, sp, &caller->fp);
        read_stack(query, sp + sizeof sp, &caller->pc);
    }
    return true;
}

/* `leave; pop A; mov rsp, B; jmp A` */
static bool is_leaving(struct memory *code, const struct own_step_query *query, struct return_site *caller)
{
    static const struct {
        const char *bytes;
        uint8_t return_register, sp_register;
    } exits[] = {
        {.bytes = "\xc9\x41\x5d\x48\x8b\xe3", .return_register = X86_R13, .sp_register = X86_RBX},
        /* Of a native method. */
        {.bytes = "\xc9\x5f\x49\x8b\xe3", .return_register = X86_RDI, .sp_register = X86_R11},
    };
    enum { REACH = 8 };
    uint8_t bytes[2 * REACH];
    if (!memory_read(code, query->registers->pc - REACH, bytes, sizeof bytes))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        size_t leave = find_bytes(bytes, sizeof bytes, exits[i].bytes);
        if (leave >= REACH || REACH - leave > strlen(exits[i].bytes))
            continue;
        caller->sp = register_value(query, exits[i].sp_register);
        caller->pc = register_value(query, exits[i].return_register);
        if (leave == REACH - 1)
            read_stack(query, register_value(query, X86_RSP), &caller->pc);
        return true;
    }
    return false;
}

const struct java_arch java_x86_64 = {
    .arch = &arch_x86_64,
    .return_register = X86_RAX,
    .method_register = X86_RBX,
    .bytecode_register = X86_R13,
    .caller_sp_register = X86_R13,
    .bytecode_slot = -64,
    .find_epilogue = find_epilogue,
    .is_entering = is_entering,
    .is_leaving = is_leaving,
};
