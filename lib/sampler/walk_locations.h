/* Turns a walk's machine frames into locations, with the source frames that the runtimes find in them. */
#pragma once

#include "sampler/collector.h"
#include "sampler/watched.h"

/* Replaces the locations with those of collector->walk, outermost first. Returns whether they are whole. */
bool walk_locations(struct collector *collector, struct watched_process *process, location_vector *locations);
/* Appends the kernel's frames, where the capture has any. */
void walk_locations_add_kernel(struct collector *collector, const struct capture *capture,
                               location_vector *locations);
