#include "sampler/role_cache.h"

#include "runtime/table.h"

#define IS_KNOWN (UINT64_C(1) << 16)

void role_cache_deinit(struct role_cache *cache)
{
    map_deinit(&cache->by_name);
}

void role_cache_describe_frame(struct role_cache *cache, struct profile *profile, struct frame *frame)
{
    static const uint8_t name_kinds[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = NAME_NATIVE, [FRAME_MANAGED] = NAME_MANAGED, [FRAME_WAIT] = NAME_WAIT};
    enum name_kind kind = name_kinds[frame->kind];
    uint32_t title = frame->kind == FRAME_MANAGED ? frame->runtime : 0;
    uint64_t *known = map_slot(&cache->by_name, (uint64_t)frame->name << 32 | title << 3 | frame->kind);
    if (!*known) {
        const struct runtime_ops *runtime = title ? runtime_titled(profile_string(profile, title)) : NULL;
        uint16_t roles =
            runtime_roles_of(profile_string(profile, frame->name), kind, cache->disabled, &runtime);
        *known = (uint64_t)(runtime ? profile_add_string(profile, runtime->title) : title) << 32 | IS_KNOWN |
                 roles;
    }
    frame->runtime = (uint32_t)(*known >> 32);
    frame->roles = (uint16_t)*known;
}

const struct runtime_ops *role_cache_describe_thread(const struct role_cache *cache,
                                                     const struct profile *profile,
                                                     struct profile_thread *thread)
{
    const uint32_t names[] = {thread->name, thread->full_name};
    const struct runtime_ops *runtime = NULL;
    thread->roles = 0;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        thread->roles |=
            runtime_roles_of(profile_string(profile, names[i]), NAME_THREAD, cache->disabled, &runtime);
    return runtime;
}
