/* Gives frames and threads the roles that the runtimes' rules find in their names. Start with {0}. */
#pragma once

#include "profile/profile.h"

struct role_cache {
    uint32_t disabled; /* As in struct runtime_options. */
    struct map by_name;
};

void role_cache_deinit(struct role_cache *cache);
/* Sets its roles; and its runtime, if it has none and its name shows one. */
void role_cache_describe_frame(struct role_cache *cache, struct profile *profile, struct frame *frame);
/* Sets its roles. Returns the runtime that its name shows, if any. */
const struct runtime_ops *role_cache_describe_thread(const struct role_cache *cache,
                                                     const struct profile *profile,
                                                     struct profile_thread *thread);
