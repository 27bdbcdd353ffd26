/* Evaluates the DWARF expressions that call frame information uses. libdw decodes them but does not run them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

struct expression_context {
    const struct registers *registers;
    struct memory *memory;
    size_t word_size;
    uint64_t cfa;
};

/* The result is an address unless `is_value`. */
bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations, size_t count,
                         uint64_t *result, bool *is_value);
