/* Capstone, with handles that each thread opens once. */
#pragma once

#include <capstone/capstone.h>
#include <stdint.h>

/*
 * One instruction with its details, valid until this thread's next call for the same mode; or NULL.
 * `handle` may be NULL, and is for cs_regs_access and the like.
 */
const cs_insn *disassemble(cs_arch arch, cs_mode mode, uint64_t address, const uint8_t *bytes, size_t size,
                           csh *handle);
