/* Finds Go's tables in a program by their contents, since it may have no symbols and no section headers. */
#pragma once

#include "runtime/go/pclntab.h"
#include "space/process.h"

/* False for a file that Go did not build. Gives the N of Go 1.N, or 0 for one that is unknown or before 1.18.
 */
bool go_find_version(struct object *object, unsigned *version);
/* Reads the moduledata from `data`, in which the object is loaded at `bias`, and the table from its file. */
bool go_find_table(struct object *object, struct memory *data, uint64_t bias, unsigned version,
                   struct pclntab *table);
