#pragma once

#include "arch/arch.h"

/*
 * Where an instruction stands to a function's last call, if that is of an empty function. libgcc calls an
 * empty hook for debuggers just before it jumps to an exception's handler.
 */
enum last_call {
    LAST_CALL_IS_FAR,
    LAST_CALL_IS_NEXT, /* Or is under way. */
    LAST_CALL_IS_PAST, /* No call is left. */
};

enum last_call find_last_empty_call(const struct instruction_set *set, struct memory *code, uint64_t pc,
                                    bool in_call);
