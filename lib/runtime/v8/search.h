/*
 * Finds the function of a BytecodeArray where no closure leads to it any more. Bytecode has no pointer back,
 * but it knows where its function starts, and a Script lists its functions nearly in that order.
 */
#pragma once

#include "runtime/v8/functions.h"

/* The SharedFunctionInfo, from among the scripts that are known; or 0. */
uint64_t v8_search_scripts(struct v8_functions *functions, const struct v8_heap *heap, uint64_t bytecode);
