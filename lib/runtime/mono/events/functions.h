/* The runtime's functions at which events happen. None is exported, so each is found by a message that it
 * uses. */
#pragma once

#include "runtime/mono/binary.h"

enum event_function {
    FUNCTION_HANDLE_EXCEPTION,
    FUNCTION_COMPILE,
    FUNCTION_COLLECT_MINOR,
    FUNCTION_COLLECT_MAJOR,
    FUNCTION_ALLOCATE,
    FUNCTION_ALLOCATE_OUTSIDE_BUFFER,
    FUNCTION_CREATE_SPECIFIC,
    FUNCTION_TAKE_FROM_POOL,
    EVENT_FUNCTION_COUNT,
};

/* Its address in the process, with the Thumb bit; or 0. */
uint64_t event_function_find(const struct mono_binary *binary, enum event_function function);
/* Whether the binary has this text. */
bool mono_binary_has_text(const struct mono_binary *binary, const char *text);
