/* Turns an address in a module into a profile's frames. */
#pragma once

#include "object/object.h"
#include "sampler/role_cache.h"

typedef VECTOR(uint32_t) frame_id_vector;

/*
 * Appends the function and those inlined into it, outermost first. They keep the module, address and kind of
 * `place`. The object may be NULL.
 */
void module_frames_add(struct profile *profile, struct object *object, struct frame place,
                       struct role_cache *roles, frame_id_vector *ids);
