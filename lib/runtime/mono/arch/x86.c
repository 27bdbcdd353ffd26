/* On 32-bit x86 every method keeps ebp, so the form of a piece of code gives its rule with no table. */
#include "runtime/mono/arch/mono_arch.h"

#include <string.h>

#include "arch/x86/x86.h"
#include "base/util.h"

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    PUSH_WORD = 0x68,
    PUSH_BYTE = 0x6a,
    MOVE_TO_EDX = 0xba,
    RET = 0xc3,
    RET_AND_POP = 0xc2,
    LEAVE = 0xc9
};
enum { WORD = 4 };
/* Where call_filter has aligned esp and keeps the old one in edx, has pushed that, and has it back. */
enum { FILTER_ALIGNED = 30, FILTER_PUSHED = 34, FILTER_RETURNED = 37, CALL_FILTER_SIZE = 43 };
/* Where restore_context is on the handler's stack, with three words to pop. */
enum { RESTORE_SWITCHED = 42, RESTORE_CONTEXT_SIZE = 45 };

#define BEGINS(bytes, literal) (memcmp(bytes, literal, sizeof(literal) - 1) == 0)
#define RESTORE_CONTEXT "\x8b\x44\x24\x04\x8b\x58\x04\x8b\x78\x1c\x8b\x70\x18\x8b\x50\x0c\x8b\x68\x14"
#define FAULT_TRAMPOLINE "\x51\x83\xec\x0c\x89\x04\x24\xff\xd2"
/* Those that throw make room and save each register. One leaves esp unaligned, which code analysis distrusts.
 */
enum { THROW_PROLOGUE_SIZE = 6, MAX_THROW_FRAME = 4096 };
#define THROW "\x81\xec"
#define SAVE_EAX "\x89\x44\x24"
#define PROLOGUE "\x55\x8b\xec" /* push ebp; mov ebp, esp */
#define CALL_FILTER PROLOGUE "\x53\x57\x56\x8b\x45\x08\x8b\x4d\x0c\x55"

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* It pushes its argument and jumps. */
static bool match_specific(const uint8_t *bytes, uint64_t address, struct mono_stub *stub)
{
    unsigned push_size = bytes[0] == PUSH_WORD ? 1 + WORD : 2, size = push_size + 1 + WORD;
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
        *stub = (struct mono_stub){.kind = MONO_STUB_CALL_FILTER, .size = CALL_FILTER_SIZE};
    else if (BEGINS(bytes, RESTORE_CONTEXT))
        *stub = (struct mono_stub){.kind = MONO_STUB_RESTORE_CONTEXT, .size = RESTORE_CONTEXT_SIZE};
    else if (BEGINS(bytes, "\x83\x44\x24\x04\x08")) /* add dword [esp + 4], 8 */
        *stub = (struct mono_stub){.kind = MONO_STUB_UNBOX};
    else if (BEGINS(bytes, "\x81\xfa")) /* cmp edx */
        *stub = (struct mono_stub){.kind = MONO_STUB_IMT};
    else if (bytes[0] == MOVE_TO_EDX && (bytes[1 + WORD] == JUMP || bytes[1 + WORD] == SHORT_JUMP))
        *stub = (struct mono_stub){.kind = MONO_STUB_STATIC_RGCTX};
    else
        return false;
    return true;
}

/* It runs a handler with the handler's own ebp, so its frame is found from esp alone. */
static void call_filter_rule(uint64_t offset, struct frame_rule *rule)
{
    static const uint8_t pushed[] = {I386_EBP, I386_EBX, I386_EDI, I386_ESI};
    /* How many words it has on the stack, from each offset on. */
    static const struct {
        uint8_t offset, words;
    } depths[] = {{1, 1}, {4, 2}, {5, 3}, {6, 4}, {13, 5}, {38, 4}, {39, 3}, {40, 2}, {41, 1}, {42, 0}};
    unsigned words = 0;
    for (size_t i = 0; i < ARRAY_SIZE(depths) && depths[i].offset <= offset; i++)
        words = depths[i].words;
    rule->cfa_offset += (int32_t)words * WORD;
    for (unsigned i = 0; i < MIN(words, (unsigned)sizeof pushed); i++)
        rule_save(rule, pushed[i], -(int32_t)(i + 2) * WORD);
    if (offset >= FILTER_ALIGNED && offset < FILTER_PUSHED)
        rule->cfa_register = I386_EDX;
    else if (offset >= FILTER_PUSHED && offset < FILTER_RETURNED)
        rule->kind = RULE_INDIRECT;
}

/* Once it has loaded ebp, it overwrites the frames that it came from with what the handler is to pop. */
static void restore_context_rule(uint64_t offset, struct frame_rule *rule)
{
    if (offset < sizeof RESTORE_CONTEXT - 1) {
        rule->lost = I386_CALLEE_SAVED & ~REGISTER_BIT(I386_EBP);
    } else if (offset < RESTORE_SWITCHED) {
        *rule = (struct frame_rule){.kind = RULE_HANDOVER};
    } else if (offset < RESTORE_CONTEXT_SIZE - 1) {
        rule->cfa_offset = (int32_t)(RESTORE_CONTEXT_SIZE - offset) * WORD;
        rule_save(rule, I386_EBP, -2 * WORD);
    }
}

/*
 * After `leave` comes a return, or a tail call. The same byte ends `xor ecx, ecx` and the like, but before a
 * tail call it follows a store to an aligned slot.
 */
static bool has_left_frame(struct memory *code, uint64_t pc)
{
    uint8_t bytes[3];
    return memory_read(code, pc - 2, bytes, sizeof bytes) && bytes[1] == LEAVE &&
           (bytes[2] == RET || bytes[2] == RET_AND_POP || (bytes[2] == JUMP && bytes[0] % WORD == 0));
}

/* Code analysis would take the end of a finally block for the method's. */
static void method_rule(const struct code_query *query, uint64_t offset, struct frame_rule *rule)
{
    if (!offset || (!query->is_return_address && has_left_frame(query->code, query->pc)))
        return;
    rule->cfa_offset += WORD;
    if (offset < sizeof PROLOGUE - 1)
        return;
    rule->cfa_register = I386_EBP;
    rule->lost = I386_CALLEE_SAVED;
    rule_save(rule, I386_EBP, -rule->cfa_offset);
}

/* A specific trampoline has pushed a word. It becomes the code to go on to, or the result, which is popped.
 */
static void generic_trampoline_rule(const struct code_query *query, uint64_t offset, struct frame_rule *rule)
{
    enum { LOAD_END = 4, DROP_END = 7 };
    static const char ending[] =
        "\xc9\x8b\x04\x24\x83\xc4\x04\xc3"; /* leave; mov eax, [esp]; add esp, 4; ret */
    static const uint8_t positions[] = {1, LOAD_END, DROP_END};
    for (size_t i = 0; i < sizeof positions; i++) {
        uint8_t bytes[sizeof ending - 1];
        if (memory_read(query->code, query->pc - positions[i], bytes, sizeof bytes) &&
            BEGINS(bytes, ending)) {
            rule->cfa_offset += positions[i] == DROP_END ? 0 : WORD;
            return;
        }
    }
    rule->cfa_offset += WORD;
    method_rule(query, offset, rule);
}

/* A fault resumes there with its own address in ecx, which is then pushed as if by a call. */
static void fault_trampoline_rule(uint64_t offset, struct frame_rule *rule)
{
    enum { PUSHED = 1, FRAME_SIZE = 16 };
    if (offset < PUSHED)
        *rule =
            (struct frame_rule){.kind = RULE_OFFSETS, .cfa_register = I386_ESP, .return_register = I386_ECX};
    else if (offset > PUSHED)
        rule->cfa_offset = FRAME_SIZE;
}

/* It saves eax as soon as it has made room, where a method has nothing in eax. */
static bool is_generic_trampoline(const uint8_t *bytes)
{
    return BEGINS(bytes, PROLOGUE "\x83\xec") && BEGINS(bytes + 6, "\x89\x45") &&
           BEGINS(bytes + 9, "\x89\x4d");
}

static bool rule_by_form(const struct code_query *query, struct frame_rule *rule)
{
    uint8_t bytes[MONO_STUB_BYTES] = {0};
    uint64_t offset = query->pc - query->function_start;
    struct mono_stub stub = {.kind = MONO_STUB_OTHER};
    if (!query->code->read(query->code, query->function_start, bytes, sizeof bytes))
        return false;
    if (!match_stub(bytes, query->function_start, &stub) || offset >= stub.size)
        stub.kind = MONO_STUB_OTHER;
    *rule = arch_x86.entry_rule;
    if (stub.kind == MONO_STUB_CALL_FILTER)
        call_filter_rule(offset, rule);
    else if (stub.kind == MONO_STUB_RESTORE_CONTEXT)
        restore_context_rule(offset, rule);
    else if (stub.kind == MONO_STUB_SPECIFIC)
        rule->cfa_offset += offset ? WORD : 0;
    else if (BEGINS(bytes, FAULT_TRAMPOLINE))
        fault_trampoline_rule(offset, rule);
    else if (BEGINS(bytes, THROW) && BEGINS(bytes + THROW_PROLOGUE_SIZE, SAVE_EAX))
        rule->cfa_offset += offset ? (int32_t)(word_at(bytes + 2) % MAX_THROW_FRAME) : 0;
    else if (is_generic_trampoline(bytes))
        generic_trampoline_rule(query, offset, rule);
    else if (BEGINS(bytes, PROLOGUE))
        method_rule(query, offset, rule);
    else
        return false;
    return true;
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
    .ops_swap_registers = true,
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
    .rule_by_form = rule_by_form,
    .find_addresses = find_addresses,
};
