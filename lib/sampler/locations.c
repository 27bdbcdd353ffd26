#include "sampler/locations.h"

#include "base/alloc.h"

void locations_deinit(struct locations *locations)
{
    vector_for_each (addresses, &locations->by_module)
        map_deinit(addresses);
    vector_deinit(&locations->by_module);
    string_table_deinit(&locations->strings);
    string_table_deinit(&locations->descriptions);
    map_deinit(&locations->by_description);
}

static uint64_t *slot_in_module(struct locations *locations, const struct location *location)
{
    while (locations->by_module.count <= location->module->index)
        vector_push(&locations->by_module, {0});
    return map_slot(&locations->by_module.items[location->module->index],
                    location->address << 1 | (location->kind == FRAME_MANAGED));
}

/* Makes the string the table's own, which stays in place for the main thread to read. */
static uint64_t intern(struct locations *locations, const char **string)
{
    uint32_t id = *string ? string_table_add(&locations->strings, *string) : 0;
    *string = *string ? string_table_get(&locations->strings, id) : NULL;
    return id;
}

static uint64_t *slot_of_description(struct locations *locations, struct location *location)
{
    uint64_t key[] = {
        intern(locations, &location->name) << 32 | intern(locations, &location->file),
        intern(locations, &location->bytecode_path) << 32 | intern(locations, &location->bytecode_id),
        (uint64_t)location->line << 32 | (uint64_t)location->roles << 16 | (uint64_t)location->kind << 1 |
            location->is_inlined,
        location->address,
        (uintptr_t)location->runtime,
    };
    return map_slot(&locations->by_description,
                    string_table_add_bytes(&locations->descriptions, key, sizeof key));
}

uint32_t location_number(struct locations *locations, const struct location *location, struct batch *batch)
{
    const uint64_t *known = location->module ? slot_in_module(locations, location) : NULL;
    if (known && *known)
        return (uint32_t)*known - 1;
    struct location kept = *location;
    uint64_t *number = kept.module ? slot_in_module(locations, &kept) : slot_of_description(locations, &kept);
    if (!*number) {
        *number = ++locations->count;
        vector_push(&batch->events, {.type = EVENT_LOCATION, .owned = xmemdup(&kept, sizeof kept)});
    }
    return (uint32_t)*number - 1;
}

uint32_t location_of_marker(struct locations *locations, const char *name, struct batch *batch)
{
    return location_number(locations, &(struct location){.kind = FRAME_MARKER, .name = name}, batch);
}
