/* Numbers each distinct place in the code, so that the main thread names it once. Start with {0}. */
#pragma once

#include "base/map.h"
#include "base/string_table.h"
#include "sampler/event.h"

struct locations {
    uint32_t count;
    VECTOR(struct map) by_module; /* Address and kind to number + 1. */
    struct string_table names;
    struct map by_name;
};

void locations_deinit(struct locations *locations);
/* Each adds an event to the batch for a location that is new. */
uint32_t location_in_module(struct locations *locations, const struct module *module, uint64_t address,
                            enum location_kind kind, struct batch *batch);
uint32_t location_named(struct locations *locations, const char *name, enum location_kind kind,
                        struct batch *batch);
