/* DWARF call frame information, read by libdw, as rules. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

bool cfi_find_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct frame_rule *rule);
/* See object_ops.evaluate_rule. */
bool cfi_evaluate(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct memory *stack,
                  struct registers *registers, bool *interrupted);
