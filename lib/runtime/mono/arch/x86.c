/* On 32-bit x86 every method keeps ebp, and takes its arguments on the stack. */
#include "runtime/mono/arch/mono_arch.h"

#include <string.h>

#include "arch/x86/x86.h"
#include "base/util.h"

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    PUSH_WORD = 0x68,
    PUSH_BYTE = 0x6a,
    MOVE_TO_EDX = 0xba,
    RET = 0xc3,
    RET_AND_POP = 0xc2,
    LEAVE = 0xc9
};
enum { WORD = 4, JUMP_SIZE = 5 };

#define BEGINS(bytes, literal) (memcmp(bytes, literal, sizeof(literal) - 1) == 0)
#define CALL_FILTER "\x55\x8b\xec\x53\x57\x56\x8b\x45\x08\x8b\x4d\x0c\x55"

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* It pushes its argument and jumps. */
static bool match_specific(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    unsigned push_size = bytes[0] == PUSH_WORD ? 1 + WORD : 2, size = push_size + JUMP_SIZE;
    *stub = (struct mono_stub){.kind = MONO_STUB_SPECIFIC,
                               .size = size,
                               .target = (uint32_t)(address + size + word_at(bytes + push_size + 1))};
    return (bytes[0] == PUSH_WORD || bytes[0] == PUSH_BYTE) && bytes[push_size] == JUMP;
}

static bool match_stub(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    if (match_specific(bytes, address, stub))
        return true;
    if (BEGINS(bytes, CALL_FILTER))
        *stub = (struct mono_stub){.kind = MONO_STUB_CALL_FILTER, .size = 43};
    else if (BEGINS(bytes, "\x83\x44\x24\x04\x08")) /* add dword [esp + 4], 8 */
        *stub = (struct mono_stub){.kind = MONO_STUB_UNBOX};
    else if (BEGINS(bytes, "\x81\xfa")) /* cmp edx */
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT};
    else if (bytes[0] == MOVE_TO_EDX && bytes[1 + WORD] == JUMP)
        *stub = (struct mono_stub){.kind = MONO_STUB_STATIC_RGCTX};
    else
        return false;
    return true;
}

static bool stub_rule(const struct code_query *query, struct frame_rule *rule)
{
    uint8_t bytes[MONO_STUB_BYTES] = {0};
    struct mono_stub stub;
    if (query->is_return_address ||
        !query->code->read(query->code, query->function_start, bytes, sizeof bytes) ||
        !match_specific(bytes, query->function_start, &stub))
        return false;
    *rule = arch_x86.entry_rule;
    rule->cfa_offset += query->pc == query->function_start ? 0 : WORD;
    return true;
}

/*
 * After `leave` comes a return, or a tail call. The same byte ends `xor ecx, ecx` and the like, but before a
 * tail call it follows a store to an aligned slot.
 */
static bool has_left_frame(struct memory *code, uint64_t pc, const struct frame_rule *body)
{
    uint8_t bytes[3];
    return body->cfa_register == I386_EBP && memory_read(code, pc - 2, bytes, sizeof bytes) &&
           bytes[1] == LEAVE &&
           (bytes[2] == RET || bytes[2] == RET_AND_POP || (bytes[2] == JUMP && bytes[0] % WORD == 0));
}

/* An address is an immediate, or a distance from the offset table in a `lea`. */
static void find_addresses(const uint8_t *bytes, size_t size, uint64_t address, struct address_search *search)
{
    enum { LEA = 0x8d, LEA_SIZE = 6, LONG_DISPLACEMENT = 2, MOVE_TO_REGISTER = 0xb8, REGISTER_MASK = 7 };
    uint64_t table;
    if (!search->offset_table && x86_find_offset_table_in(bytes, size, address, &table))
        search->offset_table = table;
    for (size_t i = 0; i + LEA_SIZE <= size; i++) {
        if (bytes[i] == LEA && bytes[i + 1] >> 6 == LONG_DISPLACEMENT && search->offset_table)
            address_search_note(search, address + i,
                                (uint32_t)(search->offset_table + word_at(bytes + i + 2)));
        else if (bytes[i] == PUSH_WORD || (bytes[i] & ~REGISTER_MASK) == MOVE_TO_REGISTER)
            address_search_note(search, address + i, word_at(bytes + i + 1));
    }
}

static bool find_callee(uint64_t instruction, uint64_t address, uint64_t *callee)
{
    *callee = (uint32_t)(address + mono_x86.call_size + (instruction >> 8));
    return (uint8_t)instruction == CALL;
}

static const uint8_t context_numbers[] = {I386_EAX, I386_EBX, I386_ECX, I386_EDX,
                                          I386_EBP, I386_ESP, I386_ESI, I386_EDI};

const struct mono_arch mono_x86 = {
    .accessors = &accessor_x86,
    .code_alignment = 1,
    .call_size = 5,
    .context_size = 36,
    .context_sp = 20,
    .context_pc = 32,
    .context_register_count = sizeof context_numbers,
    .context_numbers = context_numbers,
    .has_fault_trampoline = true,
    .fault_context_offset = 16,
    .fault_fakes_call = true,
    .find_callee = find_callee,
    .match_stub = match_stub,
    .has_left_frame = has_left_frame,
    .stub_rule = stub_rule,
    .find_addresses = find_addresses,
};
