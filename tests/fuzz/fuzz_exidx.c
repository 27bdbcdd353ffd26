/* Arbitrary bytes as .ARM.exidx, then .ARM.extab. The first is the number of entries. */
#include <stdlib.h>

#include "object/elf/exidx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct memory_block file = memory_block_over(0x10000, data + 1, size - 1);
    struct exidx exidx = {&file.memory, file.address, data[0]};
    for (size_t i = 0; i < exidx.count; i++) {
        uint64_t start;
        struct frame_rule rule;
        if (exidx_entry_start(&exidx, i, &start) && exidx_find_rule(&exidx, start, &rule) &&
            (rule.kind != RULE_OFFSETS || rule.cfa_register > 14 || rule.saved_count > RULE_MAX_SAVED))
            abort();
    }
    return 0;
}
