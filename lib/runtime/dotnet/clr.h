/* A process's CoreCLR, as every part of this folder reads it. */
#pragma once

#include "base/map.h"
#include "runtime/common/remote.h"
#include "runtime/dotnet/layout.h"

struct clr {
    struct clr_layout layout;
    struct remote remote;
    struct map modules; /* From a Module's address to its struct clr_module. */
    size_t module_bytes;
    uint64_t modules_trimmed_at;
};

/* The address of one of the variables that src/coreclr/inc/dacvars.h lists; 0 before the runtime has started.
 */
static inline uint64_t clr_variable(struct clr *clr, uint32_t index)
{
    return remote_pointer(&clr->remote, clr->layout.dac_table + (uint64_t)index * CLR_WORD);
}

/* A failed read spoils only the question in hand, while what was read serves the whole walk. */
static inline struct remote *clr_begin_reading(struct clr *clr)
{
    clr->remote.failed = false;
    return &clr->remote;
}
