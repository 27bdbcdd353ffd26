/* Compares what unspool makes of an ARM file's code with what the compiler wrote down, at every instruction.
 */
#pragma once

#include "arch/rule.h"
#include <stddef.h>

struct tally {
    size_t right, wrong, unsure;
};

/* Each is counted apart for interrupted instructions and for return addresses. */
struct survey {
    struct tally with_bounds[2]; /* Code analysis that is given the function. */
    struct tally stripped[2];    /* Code analysis that is given nothing. */
    struct tally exidx;          /* At return addresses. */
    struct tally function_starts, modes;
};

struct survey_options {
    const char *debug_path; /* Where the symbols and .debug_frame are, if not in the file itself. */
    size_t stride;          /* Takes one instruction in so many. */
    bool calls_only;        /* For clang 14, whose CFI is true only there. */
    bool verbose;           /* Prints what is unsure too, and not only what is wrong. */
};

bool survey_file(const char *path, const struct survey_options *options, struct survey *survey);
void survey_print(const char *name, const struct survey *survey);
/* 0 where the register is not saved. */
int32_t survey_slot_of(const struct frame_rule *rule, unsigned reg);
