/* The named pieces of two kinds of blob: the interpreter's codelets, and the stub routines. */
#pragma once

#include "runtime/hotspot/vm.h"

struct routine {
    uint64_t start, end;
    const char *name;
};

/* Start with {0}, and set `stub_list`. */
struct routines {
    uint64_t
        stub_list; /* The address of StubCodeDesc::_list, which a stripped library does not tell; or 0. */
    uint64_t newest_stub, codelets_end;
    VECTOR(struct routine) sorted;
};

void routines_deinit(struct routines *routines);
/* NULL where none is known. The result lasts until the next call. */
const struct routine *routines_find(struct routines *routines, struct vm *vm, uint64_t address);
