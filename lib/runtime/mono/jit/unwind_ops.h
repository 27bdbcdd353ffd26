/* Mono's unwind ops: DWARF's call frame instructions, and one that skips to the epilogue. */
#pragma once

#include "arch/arch.h"

/* The rule at an offset into the code. `epilogue` is the epilogue's offset, or 0 where it is unknown. */
bool mono_ops_rule(const struct arch *arch, const uint8_t *ops, size_t size, uint64_t offset,
                   uint64_t epilogue, struct frame_rule *rule);
