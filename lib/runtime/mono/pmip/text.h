/* What mono_pmip answers. */
#pragma once

#include "runtime/mono/jit/code_cache.h"

/*
 * Sets a name for the caller to free, and a method's bounds. A trampoline's bounds are not in the answer, and
 * stay 0.
 */
bool pmip_parse(const char *answer, uint64_t address, struct mono_code *code);
