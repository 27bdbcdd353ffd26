/*
 * From a place in a method's machine code to the IL that it was made from. The runtime always keeps this map,
 * for its own stack traces. See src/coreclr/vm/debuginfostore.cpp in dotnet/runtime.
 */
#pragma once

#include "runtime/dotnet/code_map.h"

bool il_offset_find(struct clr *clr, const struct code_block *block, uint64_t address, uint32_t *il_offset);
