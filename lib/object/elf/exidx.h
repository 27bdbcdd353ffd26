/* 32-bit ARM's unwind tables, .ARM.exidx and .ARM.extab, as the Exception Handling ABI defines them. */
#pragma once

#include "arch/rule.h"
#include "base/memory.h"

struct exidx {
    struct memory *file; /* The object's contents, by their addresses. */
    uint64_t address;    /* Of the index. */
    size_t count;
};

enum { EXIDX_ENTRY_SIZE = 8 };

/*
 * The rule for the body of the function at an address. The tables say nothing of prologues and epilogues, so
 * it is sure only inside a call.
 */
bool exidx_find_rule(const struct exidx *exidx, uint64_t address, struct frame_rule *rule);
/*
 * Where an entry's code starts, without the Thumb bit. That is a function's start, but the next entry's need
 * not be its end: the linker merges neighbours that unwind alike, or not at all.
 */
bool exidx_entry_start(const struct exidx *exidx, size_t index, uint64_t *start);
/* How many entries start at or before an address. */
size_t exidx_rank(const struct exidx *exidx, uint64_t address);
