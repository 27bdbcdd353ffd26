/* A jitdump, read in two pieces, and then asked for the lines and rules of its first entries. */
#include "runtime/perf_map/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jitdump dump = {0};
    struct memory_block file = memory_block_over(0, data, size);
    jitdump_read(&dump, &file.memory, size / 2);
    jitdump_read(&dump, &file.memory, size);
    for (size_t i = 0; i < MIN(dump.details.count, 4U); i++) {
        const struct code_entry *entry = &dump.names.table.entries.items[i];
        AUTO_TEXT source = {0};
        struct frame_rule rule;
        jitdump_find_line(&dump, &file.memory, i, entry->start + entry->size / 2, &source);
        jitdump_find_rule(&dump, &file.memory, i, &arch_x86_64, entry->start + entry->size / 2, &rule);
    }
    jitdump_deinit(&dump);
    return 0;
}
