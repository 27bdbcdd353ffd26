/*
 * The runtime ships without symbols, so a profile could not tell compiling and collecting from the rest. This
 * names the few functions that all such work passes through: by the collector's vtable, or by a message that
 * only one function uses.
 */
#pragma once

#include "runtime/dotnet/collector.h"

/* Start with {0}. */
struct clr_landmarks {
    bool has_messages, has_collector;
    VECTOR(struct clr_landmark {
        struct code_range function;
        const char *name;
    })
    found;
};

/* For an address in the runtime's own module. NULL where it is in no landmark, or a symbol names it. */
const char *clr_landmarks_name(struct clr_landmarks *landmarks, struct clr *clr,
                               const struct clr_collector *collector, const struct region *region,
                               uint64_t address);
