/* Compares code analysis with a file's .eh_frame, instruction by instruction. */
#pragma once

#include "arch/analysis/instruction.h"

struct cfi_tally {
    uint64_t asked;
    uint64_t unsure;
    uint64_t other_base; /* One rule is from sp and the other from the frame pointer: no comparison. */
    uint64_t wrong_cfa, wrong_register, lost_register;
    uint64_t time;
};

struct cfi_check {
    bool with_bounds;
    bool at_calls;    /* Ask about return addresses, and not about every instruction. */
    uint64_t samples; /* About how many places to ask about, spread over the file; 0 for all. */
    bool binds;       /* Load a library, so that its calls to others can be followed. */
    bool lists_unsure;
};

/* Prints each disagreement. */
struct cfi_tally cfi_check_file(const struct cfi_check *check, const char *path);
