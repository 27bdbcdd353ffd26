#include "sampler/module_frames.h"

#include "symbol/symbolizer.h"

struct naming {
    struct profile *profile;
    struct frame place;
    struct role_cache *roles;
    frame_id_vector *ids;
};

static void add_frame(void *context, const struct named_frame *named)
{
    struct naming *naming = context;
    struct frame frame = naming->place;
    frame.name = profile_add_string(naming->profile, named->name);
    frame.file = named->file ? profile_add_string(naming->profile, named->file) : 0;
    frame.line = named->line;
    frame.inlined = named->inlined;
    frame.nameless = named->nameless;
    role_cache_describe_frame(naming->roles, naming->profile, &frame);
    vector_push(naming->ids, profile_add_frame(naming->profile, &frame));
}

void module_frames_add(struct profile *profile, struct object *object, struct frame place,
                       struct role_cache *roles, frame_id_vector *ids)
{
    symbolize(object, profile_module_name(profile, place.module), place.address, add_frame,
              &(struct naming){.profile = profile, .place = place, .roles = roles, .ids = ids});
}
