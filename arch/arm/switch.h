#pragma once

#include "arch/arm/arm.h"

enum table_kind {
    TABLE_NONE,
    TABLE_BYTES,     /* tbb */
    TABLE_HALFWORDS, /* tbh */
    TABLE_OFFSETS,   /* Words, from the table's start. */
    TABLE_ADDRESSES,
    TABLE_BRANCHES, /* The jump lands on one of a row of branch instructions. */
};

/* The kind of table that the indirect jump with these bits goes through. */
enum table_kind arm_table_kind(struct memory *code, uint64_t address, uint32_t bits);
/* Gives the cases of the jump at an address, and the end of its table. */
size_t arm_read_table(struct memory *code, uint64_t address, uint64_t *targets, size_t limit,
                      uint64_t *table_end);
size_t arm_switch_targets(struct memory *code, uint64_t address, uint64_t *targets, size_t limit);
