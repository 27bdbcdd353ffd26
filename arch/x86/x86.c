#include "arch/x86/x86.h"

#include <string.h>

#include "arch/analysis/code_reader.h"
#include "arch/analysis/function_sweep.h"
#include "arch/analysis/references.h"
#include "arch/x86_64/x86_64.h"
#include "base/util.h"

enum { ELF_MACHINE_386 = 3, WORD = 4 };
/* Where struct sigcontext_32 lies once a handler has returned (arch/x86/include/asm/sigframe.h). */
enum { PLAIN_FRAME_CONTEXT = 4, INFO_FRAME_CONTEXT = 160 };
/* In that structure. */
enum { CONTEXT_REGISTERS_OFFSET = 16, CONTEXT_PC_OFFSET = 56 };

static bool follows_call(struct memory *code, uint64_t return_address, uint64_t *callee)
{
    bool follows = x86_64_follows_call(code, return_address, callee);
    *callee = (uint32_t)*callee;
    return follows && !x86_is_pc_pop(code, return_address);
}

static size_t frame_layouts(uint64_t pc, struct frame_rule rules[ARCH_MAX_FRAME_LAYOUTS])
{
    (void)pc;
    rules[0] = (struct frame_rule){
        .kind = RULE_OFFSETS,
        .cfa_register = I386_EBP,
        .cfa_offset = 2 * WORD,
        .return_register = I386_RETURN_ADDRESS,
        .lost = I386_CALLEE_SAVED,
    };
    rule_save(rules, I386_RETURN_ADDRESS, -WORD);
    rule_save(rules, I386_EBP, -2 * WORD);
    return 1;
}

static bool has_bytes(struct memory *code, uint64_t address, const uint8_t *expected, size_t size)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    return memory_read(code, address, bytes, size) && memcmp(bytes, expected, size) == 0;
}

static bool is_end_of_trampoline(struct memory *code, uint64_t pc)
{
    static const uint8_t ud2[] = {0x0f, 0x0b};
    return x86_64_is_padding(code, pc) || has_bytes(code, pc, ud2, sizeof ud2);
}

static bool find_signal_rule(struct memory *code, uint64_t pc, struct frame_rule *rule)
{
    /* A handler without SA_SIGINFO returns to `pop eax` and sigreturn; one with it, to rt_sigreturn. */
    static const uint8_t plain[] = {0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80},
                         info[] = {0xb8, 0xad, 0, 0, 0, 0xcd, 0x80};
    static const struct {
        const uint8_t *bytes;
        uint8_t size, position, context;
    } places[] = {
        {plain, sizeof plain, 0, PLAIN_FRAME_CONTEXT},
        {plain, sizeof plain, 1, PLAIN_FRAME_CONTEXT - WORD},
        {plain, sizeof plain, sizeof plain - 2, PLAIN_FRAME_CONTEXT - WORD},
        {info, sizeof info, 0, INFO_FRAME_CONTEXT},
        {info, sizeof info, sizeof info - 2, INFO_FRAME_CONTEXT},
        {plain, sizeof plain, sizeof plain, PLAIN_FRAME_CONTEXT - WORD},
        {info, sizeof info, sizeof info, INFO_FRAME_CONTEXT},
    };
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        bool is_past = places[i].position == places[i].size;
        if (has_bytes(code, pc - places[i].position, places[i].bytes, places[i].size) &&
            (!is_past || is_end_of_trampoline(code, pc))) {
            *rule = (struct frame_rule){.kind = RULE_SIGNAL,
                                        .cfa_register = I386_ESP,
                                        .cfa_offset = places[i].context,
                                        .is_in_sigreturn = is_past};
            return true;
        }
    }
    return false;
}

static bool read_signal_context(struct memory *stack, uint64_t address, struct registers *registers)
{
    uint32_t saved[I386_EDI + 1], pc;
    if (!memory_read(stack, address + CONTEXT_REGISTERS_OFFSET, saved, sizeof saved) ||
        !memory_read(stack, address + CONTEXT_PC_OFFSET, &pc, sizeof pc))
        return false;
    registers->known = 0;
    for (unsigned number = I386_EAX; number <= I386_EDI; number++)
        registers_set(registers, number, saved[I386_EDI - number]);
    registers->pc = pc;
    return true;
}

/* The decoder takes a call of a thunk, or of the kernel, for a plain instruction. */
static bool is_in_plain_call(const struct code_query *query)
{
    static const uint8_t sizes[] = {5, 7};
    CLEANUP(code_reader_deinit) struct code_reader reader = code_reader_over(&x86_instructions, query->code);
    uint64_t callee;
    if (!query->is_return_address || !follows_call(query->code, query->pc, &callee))
        return false;
    const struct instruction *call = code_reader_at(&reader, query->pc - sizes[!callee], 0);
    return call && call->size == sizes[!callee] && call->flow == FLOW_NEXT && call->clobbered;
}

static bool analyse(const struct code_query *query, struct frame_rule *rule)
{
    struct code_query asked = *query;
    asked.is_return_address &= !is_in_plain_call(query);
    return x86_64_find_stub_rule(&x86_instructions, query, rule) ||
           analyse_code(&x86_instructions, &asked, rule) || x86_find_realigned_rule(query, rule);
}

/* The address of a function is an immediate, or is counted from the offset table. */
static void find_references(uint64_t address, const uint8_t *bytes, size_t size,
                            struct reference_listener *listener)
{
    enum { LEA = 0x8d, LEA_SIZE = 6, LONG_DISPLACEMENT = 2 };
    uint64_t table;
    x86_64_find_references(address, bytes, size, listener);
    if (!listener->mention || !x86_find_offset_table_in(bytes, size, address, &table))
        return;
    for (size_t at = 0; at + LEA_SIZE <= size; at++) {
        uint32_t offset;
        memcpy(&offset, bytes + at + 2, sizeof offset);
        if (bytes[at] == LEA && bytes[at + 1] >> 6 == LONG_DISPLACEMENT)
            references_note_mention(listener, (uint32_t)(table + offset));
    }
}

static bool find_function(struct memory *code, uint64_t pc, uint64_t *start, uint64_t *end)
{
    return sweep_find_function(&x86_instructions, code, pc, start, end);
}

const struct arch arch_x86 = {
    .name = "x86",
    .elf_machine = ELF_MACHINE_386,
    .word_size = WORD,
    .packs_wide_fields = true,
    .stack_pointer = I386_ESP,
    .frame_pointer = I386_EBP,
    .return_address = I386_RETURN_ADDRESS,
    .callee_saved = I386_CALLEE_SAVED,
    .entry_rule =
        {
            .kind = RULE_OFFSETS,
            .cfa_register = I386_ESP,
            .cfa_offset = WORD,
            .return_register = I386_RETURN_ADDRESS,
            .saved_count = 1,
            .saved_register = {I386_RETURN_ADDRESS},
            .saved_offset = {-WORD},
        },
    .exception_registers = REGISTER_BIT(I386_EAX) | REGISTER_BIT(I386_EDX),
    .instructions = &x86_instructions,
    .analyse = analyse,
    .follows_call = follows_call,
    .find_stub_slot = x86_find_stub_slot,
    .frame_layouts = frame_layouts,
    .find_signal_rule = find_signal_rule,
    .read_signal_context = read_signal_context,
    .read_argument = x86_read_argument,
    .find_handover = x86_find_handover,
    .find_references = find_references,
    .find_function = find_function,
};
