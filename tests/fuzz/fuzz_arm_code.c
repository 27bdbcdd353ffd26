/* Analysis of arbitrary bytes as ARM, Thumb and AArch64 code. The first three choose the question and the pc.
 */
#include <stdlib.h>

#include "code_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    const struct arch *arch = data[0] & 32 ? &arch_aarch64 : &arch_arm;
    uint64_t top = arch == &arch_arm ? UINT32_MAX : UINT64_MAX;
    uint64_t base = data[0] & 8 ? (top - size) & ~UINT64_C(3) : data[0] & 16 ? 0 : 0x400000, callee;
    struct memory_block code = memory_block_over(base, data + 3, size - 3);
    struct code_query query = {.code = &code.memory,
                               .pc = base + (data[1] | data[2] << 8) % (code.size + 1),
                               .is_return_address = data[0] & 1,
                               .needs_stack_pointer = data[0] & 2,
                               .must_be_quick = data[0] & 128,
                               .checks_table = data[2] & 128,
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
    if (arch->complete_pc && (arch->complete_pc(&code.memory, query.pc) | 1) != (query.pc | 1))
        abort();
    return 0;
}
