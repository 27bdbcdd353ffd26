#include "space/process.h"

#include "base/alloc.h"

void mappings_deinit(mapping_vector *mappings)
{
    vector_for_each (mapping, mappings)
        free(mapping->path);
    vector_deinit(mappings);
}

void mappings_append_copies(mapping_vector *copies, const mapping_vector *mappings)
{
    vector_for_each (mapping, mappings) {
        vector_push(copies, *mapping);
        vector_last(copies).path = mapping->path ? xstrdup(mapping->path) : NULL;
    }
}
