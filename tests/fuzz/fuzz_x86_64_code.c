/* Code analysis of arbitrary bytes. The first three choose the question and the pc. */
#include <stdlib.h>

#include "code_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    const struct arch *arch = data[0] & 32 ? &arch_x86 : &arch_x86_64;
    uint64_t base = data[0] & 8 ? UINT64_MAX - size : data[0] & 16 ? 0 : 0x400000, callee;
    struct memory_block code = memory_block_over(base, data + 3, size - 3);
    struct code_query query = {.code = &code.memory,
                               .pc = base + (data[1] | data[2] << 8) % (code.size + 1),
                               .is_return_address = data[0] & 1,
                               .needs_stack_pointer = data[0] & 2,
                               .function_start = data[0] & 4 ? base : 0,
                               .function_end = data[0] & 4 ? base + code.size : 0};
    if (data[0] & 64)
        search(arch, &code, &query);
    struct frame_rule rule;
    if (arch->analyse(&query, &rule) && rule.kind == RULE_OFFSETS &&
        (rule.cfa_register >= REGISTER_COUNT || rule.return_register >= REGISTER_COUNT ||
         (query.needs_stack_pointer && rule.cfa_register != arch->stack_pointer)))
        abort();
    arch->follows_call(&code.memory, query.pc, &callee);
    arch->find_signal_rule(&code.memory, query.pc, &rule);
    arch->find_stub_slot(&code.memory, query.pc, &callee);
    if (arch->read_argument)
        arch->read_argument(&code.memory, &code.memory, &(struct registers){.pc = query.pc}, data[1] % 3,
                            &callee);
    return 0;
}
