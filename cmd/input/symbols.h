/* A sink that names native frames again from debug files, and passes the samples on. */
#pragma once

#include "sampler/module_frames.h"

struct renamer {
    struct profile_sink sink;
    struct profile *profile;
    struct profile_sink *output;
    struct debug_search search;
    struct role_cache roles;
    struct map line_caches; /* By runtime. */
    struct map objects;     /* By module; NULL where none was found. */
    struct map stacks;      /* From a stack to its new stack and a flag: its last function was named anew. */
    struct map chains;      /* From a frame to the start and length of what replaces it in `frames`. */
    frame_id_vector frames;
    VECTOR(uint32_t) path;
    size_t renamed_count; /* Of frames that gained a name or a line. */
};

void renamer_init(struct renamer *renamer, struct profile *profile, const char *const *folders,
                  struct profile_sink *output);
void renamer_deinit(struct renamer *renamer);
