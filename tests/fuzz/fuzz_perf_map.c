/* A perf map's bytes, in pieces whose size the first byte sets. */
#include <stdlib.h>

#include "runtime/perf_map/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct perf_map_parser parser = {0};
    for (size_t at = 0; at < size; at += 1 + data[0])
        perf_map_parse(&parser, (const char *)data + at, MIN(size - at, 1U + data[0]));
    vector_for_each (entry, &parser.table.entries) {
        uint64_t last = entry->start + entry->size - 1;
        const struct code_entry *found = code_table_find(&parser.table, last);
        if (found ? last - found->start >= found->size : entry == &vector_last(&parser.table.entries))
            abort();
    }
    perf_map_parser_deinit(&parser);
    return 0;
}
