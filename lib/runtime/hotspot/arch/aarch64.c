#include "arch/aarch64/aarch64.h"

#include <string.h>

#include "runtime/hotspot/arch/java_arch.h"

enum { METHOD = 12, OLD_CALLER_SP = 13, CALLER_SP = 19, EXPRESSION_SP = 20, BYTECODE = 22 };
enum { INSTRUCTION = 4, STACK_ALIGNMENT = 16 };

#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define COPY_SP 0x910003e0     /* mov x0, sp */
#define POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define SET_FP 0x910143fd      /* add x29, sp, #80 */
#define RETURN 0xd65f03c0
#define IS_LOAD_RECORD(word) (((word)&0xffc07fff) == 0xa9407bfd)     /* ldp x29, x30, [sp, #N] */
#define IS_RELEASE(word) (((word)&0xff8003ff) == 0x910003ff)         /* add sp, sp, #N */
#define IS_SAVE_SP(word) (((word)&0xffff83ff) == 0xa90403ff)         /* stp xzr, xN, [sp, #64] */
#define IS_JUMP(word) ((word) >> 26 == 0x05 || (word) >> 25 == 0x6b) /* b, br, blr or ret */

/* The frame is released by one of two pairs of instructions. A safepoint poll follows, and `ret`. */
static enum epilogue find_epilogue(struct memory *code, uint64_t pc)
{
    enum { BEFORE = 6 };
    uint32_t words[BEFORE + 1];
    if (!memory_read(code, pc - (uint64_t)BEFORE * INSTRUCTION, words, sizeof words))
        return NOT_IN_EPILOGUE;
    if (words[BEFORE] == POP_RECORD)
        return ONLY_RECORD_IS_LEFT;
    for (int i = BEFORE - 1; i > 0 && !IS_JUMP(words[i]); i--)
        if (words[i] == POP_RECORD || (IS_RELEASE(words[i]) && IS_LOAD_RECORD(words[i - 1])))
            return FRAME_IS_GONE;
    return NOT_IN_EPILOGUE;
}

/* It fills in most of the frame, points x29 at it, and then saves its caller's sp. */
static bool is_entering(const uint8_t *entry, size_t size, size_t at, const struct own_step_query *query,
                        struct return_site *caller)
{
    bool has_set_fp = false;
    for (size_t done = 0; done < at; done += INSTRUCTION) {
        uint32_t word;
        if (done + INSTRUCTION > size)
            return false;
        memcpy(&word, entry + done, sizeof word);
        if (has_set_fp && IS_SAVE_SP(word))
            return false;
        has_set_fp |= word == SET_FP;
    }
    if (has_set_fp)
        read_stack(query, caller->fp, &caller->fp);
    return true;
}

/* It pops the record, sets sp from the top of its caller's expression stack, and returns. */
static bool is_leaving(struct memory *code, const struct own_step_query *query, struct return_site *caller)
{
    enum { BEFORE = 3 };
    uint32_t words[BEFORE + 1];
    if (!memory_read(code, query->registers->pc - (uint64_t)BEFORE * INSTRUCTION, words, sizeof words))
        return false;
    for (int i = BEFORE - 1; i >= 0 && !IS_JUMP(words[i]); i--) {
        if (words[i] == POP_RECORD) {
            caller->sp = words[BEFORE] == RETURN
                             ? register_value(query, AARCH64_SP)
                             : register_value(query, EXPRESSION_SP) / STACK_ALIGNMENT * STACK_ALIGNMENT;
            return true;
        }
    }
    return false;
}

/* It builds a frame only to call the VM. On the way to the interpreter it copies sp, and then moves it. */
static bool leave_adapter(const uint8_t *adapter, size_t size, size_t at, const struct own_step_query *query,
                          struct return_site *caller)
{
    uint64_t record = 0;
    for (size_t done = 0; done < at && done + INSTRUCTION <= size; done += INSTRUCTION) {
        uint32_t word;
        memcpy(&word, adapter + done, sizeof word);
        if (word == PUSH_RECORD || word == POP_RECORD)
            record = word == PUSH_RECORD ? register_value(query, AARCH64_SP) : 0;
        else if (word == (COPY_SP | AARCH64_FP))
            record = caller->fp;
        else if (!record && (word == (COPY_SP | CALLER_SP) || word == (COPY_SP | OLD_CALLER_SP)))
            caller->sp = register_value(query, word - COPY_SP);
    }
    if (!record)
        return at < size;
    caller->sp = record + 2 * sizeof record;
    return read_stack(query, record, &caller->fp) && read_stack(query, record + sizeof record, &caller->pc);
}

#define COMMON \
    .arch = &arch_aarch64, .has_link_register = true, .return_register = AARCH64_LR, \
    .method_register = METHOD, .bytecode_register = BYTECODE, .bytecode_slot = -72, \
    .find_epilogue = find_epilogue, .is_entering = is_entering, .is_leaving = is_leaving, \
    .leave_adapter = leave_adapter

const struct java_arch java_aarch64 = {COMMON, .first_version = 20, .caller_sp_register = CALLER_SP};
const struct java_arch java_aarch64_before_20 = {COMMON, .caller_sp_register = OLD_CALLER_SP};
