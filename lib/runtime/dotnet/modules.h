/* The metadata and PDB of each loaded Module. */
#pragma once

#include "runtime/dotnet/clr.h"
#include "runtime/ecma335/pdb.h"
#include "runtime/runtime.h"

struct clr_module {
    struct assembly *assembly; /* NULL where it could not be read. */
    /* Where its PE is; or for a module of Reflection.Emit, its metadata. */
    uint64_t address, size;
    uint64_t mvid_address;
    uint64_t checked; /* The stamp of the remote when it was last seen to be current. */
    size_t cost;
    char *path;      /* NULL until the PDB has been looked for. */
    struct pdb *pdb; /* Or NULL. */
};

/* NULL where it has no readable metadata. Lasts until the remote is next refreshed. */
struct clr_module *clr_modules_find(struct clr *clr, uint64_t address);
/* Sets its path and its PDB. May refresh the space. */
void clr_modules_find_symbols(struct clr *clr, struct clr_module *module,
                              const struct runtime_context *context);
/* Forgets all modules, if they take too much memory. */
void clr_modules_trim(struct clr *clr, uint64_t now);
void clr_modules_deinit(struct clr *clr);
