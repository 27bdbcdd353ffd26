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

/* `leave; pop A; mov rsp, B; jmp A`. Newer versions update the thread after the first and the third. */
static bool is_leaving(struct memory *code, const struct own_step_query *query, struct return_site *caller)
{
    static const struct {
        const char *pop_and_move;
        uint8_t return_register, sp_register;
    } exits[] = {
        {.pop_and_move = "\x41\x5d\x48\x8b\xe3", .return_register = X86_R13, .sp_register = X86_RBX},
        /* Of a native method. */
        {.pop_and_move = "\x5f\x49\x8b\xe3", .return_register = X86_RDI, .sp_register = X86_R11},
    };
    static const char clear_flag[] = "\xc9\x41\xc6\x87"; /* leave; mov byte [r15 + N], 0 */
    static const char check_sp[] = "\x49\x3b\xa7";       /* cmp rsp, [r15 + N]; jb; mov [r15 + N], 0 */
    enum { BEFORE = 40, AFTER = 16, LEAVE = 0xc9, CLEAR_SIZE = 8, CHECK_SIZE = 20 };
    uint8_t bytes[BEFORE + AFTER];
    if (!memory_read(code, query->registers->pc - BEFORE, bytes, sizeof bytes))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        size_t pop = find_bytes(bytes, sizeof bytes, exits[i].pop_and_move);
        if (pop <= CLEAR_SIZE || pop > BEFORE + CLEAR_SIZE)
            continue;
        size_t leave = pop - 1 - (has(bytes + pop - 1 - CLEAR_SIZE, clear_flag) ? CLEAR_SIZE : 0);
        size_t moved = pop + strlen(exits[i].pop_and_move);
        if (bytes[leave] != LEAVE || leave >= BEFORE ||
            moved + (has(bytes + moved, check_sp) ? CHECK_SIZE : 0) < BEFORE)
            continue;
        caller->sp = register_value(query, exits[i].sp_register);
        caller->pc = register_value(query, exits[i].return_register);
        if (pop >= BEFORE)
            read_stack(query, register_value(query, X86_RSP), &caller->pc);
        return true;
    }
    return false;
}

/* Whether a thread is past the first of two instructions, and has yet to run the second. */
static bool is_between(const uint8_t *bytes, size_t size, size_t at, const char *first, const char *second)
{
    size_t start = find_bytes(bytes, size, first);
    if (start == SIZE_MAX || at < start + strlen(first))
        return false;
    start += strlen(first);
    return at - start <= find_bytes(bytes + start, size - start, second);
}

/*
 * The way from the interpreter comes first. Both ways hold the return address in rax while they move sp. The
 * way to the interpreter may first call the VM to have its caller patched, and keeps sp in r13 meanwhile.
 */
static bool leave_adapter(const uint8_t *adapter, size_t size, size_t at, const struct own_step_query *query,
                          struct return_site *caller)
{
    static const char jump_to_compiled[] = "\x41\xff\xe3";            /* jmp r11 */
    static const char save_sp[] = "\x4c\x8b\xdc";                     /* mov r11, rsp */
    static const char align_and_push[] = "\x48\x83\xe4\xf0\x50";      /* and rsp, -16; push rax */
    static const char begin_patch[] = "\x4c\x8b\xec\x48\x8b\x04\x24"; /* mov r13, rsp; mov rax, [rsp] */
    static const char end_patch[] = "\x49\x8b\xe5";                   /* mov rsp, r13 */
    static const char old_hand_over[] = "\x58\x4c\x8b\xec";           /* pop rax; mov r13, rsp */
    static const char old_store[] = "\x48\x89\x04\x24";               /* mov [rsp], rax */
    static const char hand_over[] = "\x4c\x8d\x6c\x24\x08";           /* lea r13, [rsp + 8] */
    static const char short_room[] = "\x58\x48\x83\xec";              /* pop rax; sub rsp, N */
    static const char long_room[] = "\x58\x48\x81\xec";
    enum { SHORT_ROOM_SIZE = 5, LONG_ROOM_SIZE = 8 };
    uint64_t held = register_value(query, X86_RAX), kept_sp = register_value(query, X86_R13);
    size_t turn = find_bytes(adapter, size, jump_to_compiled);
    size_t old = find_bytes(adapter, size, old_hand_over), new = find_bytes(adapter, size, hand_over);
    if (turn == SIZE_MAX || MIN(old, new) == SIZE_MAX)
        return false;
    if (at <= turn) {
        if (at > find_bytes(adapter, size, save_sp) + strlen(save_sp) &&
            at < find_bytes(adapter, size, align_and_push) + strlen(align_and_push))
            caller->pc = held;
    } else if (is_between(adapter, size, at, begin_patch, end_patch)) {
        caller->sp = kept_sp + sizeof kept_sp;
        return read_stack(query, kept_sp, &caller->pc);
    } else if (at > old) {
        caller->sp = at == old + 1 ? register_value(query, X86_RSP) : kept_sp;
        if (at - old <= find_bytes(adapter + old, size - old, old_store))
            caller->pc = held;
    } else if (at > new) {
        size_t pop = new + strlen(hand_over);
        size_t room = find_bytes(adapter + pop, size - pop, short_room) == 0  ? SHORT_ROOM_SIZE
                      : find_bytes(adapter + pop, size - pop, long_room) == 0 ? LONG_ROOM_SIZE
                                                                              : 0;
        caller->sp = kept_sp;
        if (at > pop && at <= pop + room)
            caller->pc = held;
    }
    return true;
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
    .leave_adapter = leave_adapter,
};
