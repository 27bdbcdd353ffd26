/* Numbers each distinct place in the code, so that the main thread names it once. Start with {0}. */
#pragma once

#include "base/map.h"
#include "base/string_table.h"
#include "sampler/event.h"

struct locations {
    uint32_t count;
    VECTOR(struct map) by_module; /* Address and kind to number + 1. */
    struct string_table strings, descriptions;
    struct map by_description;
};

void locations_deinit(struct locations *locations);
/* Each adds an event to the batch for a location that is new. */
uint32_t location_number(struct locations *locations, const struct location *location, struct batch *batch);
uint32_t location_of_marker(struct locations *locations, const char *name, struct batch *batch);
