/* What an instruction does, as far as its own bits tell: the same at any address. */
#pragma once

#include "arch/arm/arm.h"
#include "base/util.h"

struct operation {
    int32_t literal_offset; /* From pc as the instruction reads it, rounded down to a word. */
    struct instruction instruction;
};

/*
 * False for what is no instruction. Direct branches and IT are the caller's to decode: capstone would carry
 * an IT block's conditions over to whatever it is given next.
 */
bool arm_disassemble_operation(uint32_t bits, size_t size, bool thumb, struct operation *out);
/* The same, from a cache that all threads share. */
bool arm_operation_of(uint32_t bits, size_t size, bool thumb, struct operation *out);
