/* The instructions that one analysis looks at, each read and decoded once, within a limit on the work. */
#pragma once

#include "arch/analysis/instruction.h"
#include "base/map.h"
#include "base/vector.h"

enum { CODE_READER_MAX_CASES = 2048 };

struct code_reader {
    const struct instruction_set *set;
    struct memory *code;
    uint32_t steps_left;
    struct map instructions; /* By address and context. */
    struct map callees;      /* What is known of whether they return. */
    struct map popped;       /* By callee: the size of the arguments that it takes off the stack. */
    VECTOR(struct instruction *) pools;
    size_t pool_used;
};

struct code_reader code_reader_over(const struct instruction_set *set, struct memory *code);
void code_reader_deinit(struct code_reader *reader);
/* Lasts as long as the reader. NULL where there is no instruction, or the limit is reached. */
const struct instruction *code_reader_at(struct code_reader *reader, uint64_t address, uint8_t context);
/* Gives the cases of a FLOW_SWITCH, where the architecture can tell them. */
size_t code_reader_cases(struct code_reader *reader, uint64_t address, uint64_t cases[CODE_READER_MAX_CASES]);
/* The call that ends at this address, or NULL. */
const struct instruction *code_reader_call_before(struct code_reader *reader, uint64_t address);
