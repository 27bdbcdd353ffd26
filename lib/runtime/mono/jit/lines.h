/* From an address in compiled code to an offset in the method's IL. */
#pragma once

#include "runtime/mono/jit/reader.h"

/* Before version 6 the sequence points are only in a hash table of the domain's. Start with {0}. */
struct jit_lines {
    uint32_t runtime_info_offset; /* In a domain; 0 until found. */
    unsigned failed_searches;
};

/* For code that has an origin. NO_IL_OFFSET where Mono does not say. */
uint32_t jit_lines_find(struct jit_lines *lines, struct mono_reader *reader, const struct mono_code *code,
                        uint64_t address);
