/*
 * Code objects: a function's name, file and lines.
 *
 * One can be freed, and another put in its place, between a thread's stop and the walk. So each has a
 * fingerprint, which is taken during the stop until the object has proved to be long-lived.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "runtime/cpython/objects.h"

enum { CODE_UNIT = 2 }; /* The size of an instruction. */

struct line_range {
    uint64_t start; /* In bytes of bytecode. */
    uint32_t line;  /* 0 for instructions that have none. */
};

typedef VECTOR(struct line_range) line_range_vector;

struct python_code {
    uint64_t fingerprint;
    uint64_t checked_in; /* The walk that last found it in place. */
    unsigned sightings;
    char *name, *file;
    uint64_t size; /* Of its bytecode. */
    uint64_t body; /* Before this offset, a frame is still being set up. */
    uint32_t first_line;
    line_range_vector lines;
};

enum { MAX_NEW_CODES = 4 };

/* The strings of code that a stop met for the first time, in case it is gone by the walk. */
struct new_code {
    uint64_t fingerprint;
    uint8_t name[PYTHON_MAX_STRUCT], file[2 * PYTHON_MAX_STRUCT];
    struct python_code code;
};

/* Start with {0}. */
struct python_codes {
    struct map by_address;
    uint64_t walk;
    struct new_code new_codes[MAX_NEW_CODES];
    size_t new_count; /* Cleared at each stop. */
};

void python_codes_deinit(struct python_codes *codes);
void python_codes_begin_walk(struct python_codes *codes);

/* These two do not allocate. A fingerprint is never 0. */
bool python_code_is_long_lived(const struct python_codes *codes, uint64_t address);
uint64_t python_codes_note(struct python_codes *codes, const struct python_heap *heap, uint64_t address);

/* The fingerprint is that of the stop, or 0 for long-lived code. NULL where that code is gone. */
const struct python_code *python_codes_find(struct python_codes *codes, const struct python_heap *heap,
                                            uint64_t address, uint64_t fingerprint);
uint32_t python_code_line(const struct python_code *code, uint64_t offset);
