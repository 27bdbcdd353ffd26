/*
 * Reads a small function for the fields and variables that it touches. A library that exports accessors and
 * no debug information gives its layout away in them.
 */
#pragma once

#include "arch/arch.h"

enum { ACCESSOR_MAX_LOADS = 16, ACCESSOR_NO_REGISTER = 0xff };

struct accessor_load {
    uint64_t where; /* An offset from the first argument, or an address. */
    uint8_t size;
    bool from_argument;
};

struct accessor {
    struct accessor_load loads[ACCESSOR_MAX_LOADS]; /* In the order of the code. */
    size_t load_count;
    bool returns_field_address; /* The result is the first argument + field_offset. */
    uint64_t field_offset;
};

/* One instruction, as far as it matters here. Registers have their DWARF numbers. */
struct accessor_step {
    enum { STEP_OTHER, STEP_ADD, STEP_LOAD, STEP_STORE, STEP_CALL, STEP_RETURN } kind;
    uint8_t size, load_size;
    uint8_t target, base; /* target = base + offset, or what is there. Without a base, offset is absolute. */
    uint8_t stored;       /* The register whose whole word a STEP_STORE puts at base + offset. */
    uint64_t offset;
    uint32_t clobbered;
};

struct accessor_decoder {
    uint8_t argument,
        result; /* With ACCESSOR_NO_REGISTER, the argument lies just above the return address. */
    /* The step starts as STEP_OTHER with no base. The address keeps the Thumb bit. */
    bool (*decode)(struct memory *code, uint64_t address, struct accessor_step *step);
};

extern const struct accessor_decoder accessor_x86_64, accessor_x86, accessor_aarch64, accessor_arm;

/* Follows the code in a straight line, up to its first return. */
void accessor_read(const struct arch *arch, const struct accessor_decoder *decoder, struct memory *code,
                   uint64_t function, struct accessor *accessor);
