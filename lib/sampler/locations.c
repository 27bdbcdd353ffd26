#include "sampler/locations.h"

#include "base/alloc.h"

void locations_deinit(struct locations *locations)
{
    vector_for_each (addresses, &locations->by_module)
        map_deinit(addresses);
    vector_deinit(&locations->by_module);
    string_table_deinit(&locations->names);
    map_deinit(&locations->by_name);
}

uint32_t location_in_module(struct locations *locations, const struct module *module, uint64_t address,
                            enum location_kind kind, struct batch *batch)
{
    while (locations->by_module.count <= module->index)
        vector_push(&locations->by_module, {0});
    uint64_t *number = map_slot(&locations->by_module.items[module->index], address << 2 | kind);
    if (!*number) {
        *number = ++locations->count;
        vector_push(&batch->events, {EVENT_LOCATION, .location = {module, address, kind}});
    }
    return (uint32_t)*number - 1;
}

uint32_t location_named(struct locations *locations, const char *name, enum location_kind kind,
                        struct batch *batch)
{
    uint64_t *number =
        map_slot(&locations->by_name, (uint64_t)string_table_add(&locations->names, name) << 2 | kind);
    if (!*number) {
        *number = ++locations->count;
        vector_push(&batch->events, {EVENT_LOCATION, xstrdup(name), .location.kind = kind});
    }
    return (uint32_t)*number - 1;
}
