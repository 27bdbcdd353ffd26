/* Works out which module an executable mapping is part of, and where that module was loaded. */
#pragma once

#include "space/space.h"

/* Sets the region's module, bias and base, if the code of the mapping at `index` is an object file's. */
void placement_find(struct process *process, struct module_set *modules, const mapping_vector *mappings,
                    size_t index, struct region *region);
