#include "runtime/mono/aot/pools.h"

#include "runtime/mono/aot/info.h"
#include "runtime/mono/aot/loaded.h"

enum { MAX_INFO_SIZE = 640, MAX_PADDING = 64 };
enum { POOL_ARRAY_SIZE = AOT_POOL_COUNT * sizeof(uint32_t) };

static const struct {
    const char *option, *kind;
} descriptions[AOT_POOL_COUNT] = {
    {"ntrampolines", "specific"},
    {"nrgctx-trampolines", "static_rgctx"},
    {"nimt-trampolines", "imt"},
    {"ngsharedvt-trampolines", "gsharedvt_arg"},
    {"nftnptr-arg-trampolines", "ftnptr_arg"},
    {"nunbox-arbitrary-trampolines", "unbox_arbitrary"},
};

const char *aot_pool_option(unsigned pool)
{
    return descriptions[pool].option;
}

const char *aot_pool_kind(unsigned pool)
{
    return descriptions[pool].kind;
}

struct search {
    struct remote *remote;
    struct aot_pools *pools;
    bool found;
};

/* The limits, the first slots and the sizes are three arrays. The first pool's count times its size fills it.
 */
static uint64_t find_limits(struct remote *remote, uint64_t info)
{
    uint64_t room = aot_info_pointer(remote, info, AOT_INFO_SECOND_POOL) -
                    aot_info_pointer(remote, info, AOT_INFO_FIRST_POOL);
    for (uint64_t at = info + AOT_INFO_POINTERS_OFFSET + AOT_INFO_SECOND_POOL * remote->word;
         at < info + MAX_INFO_SIZE; at += 4) {
        uint64_t size = remote_u32(remote, at + 2 * POOL_ARRAY_SIZE);
        if (size >= 8 && size <= 64 && room - remote_u32(remote, at) * size < MAX_PADDING)
            return at;
    }
    return 0;
}

/* The module's counts follow its pointers to the pools. */
static bool read_module(struct remote *remote, uint64_t module, uint64_t info, struct aot_pools *pools)
{
    uint64_t first_pool = aot_info_pointer(remote, info, AOT_INFO_FIRST_POOL);
    pools->limits = first_pool ? find_limits(remote, info) : 0;
    for (uint64_t at = module; pools->limits && at < info; at += remote->word) {
        if (remote_pointer(remote, at) != first_pool)
            continue;
        uint64_t first_slot = remote_u32(remote, pools->limits + POOL_ARRAY_SIZE);
        pools->used = at + AOT_POOL_COUNT * remote->word;
        pools->slots = aot_info_pointer(remote, info, AOT_INFO_GOT) + first_slot * remote->word;
        return remote_u32(remote, pools->used) <= remote_u32(remote, pools->limits) && !remote->failed;
    }
    return false;
}

static bool search_image(void *context, const struct jit_info *entry)
{
    struct search *search = context;
    struct aot_module module;
    search->found = aot_module_find(search->remote, entry, &module) &&
                    read_module(search->remote, module.address, module.info, search->pools);
    return !search->found;
}

bool aot_pools_locate(const struct jit_tables *tables, struct aot_pools *pools)
{
    struct search search = {.remote = tables->remote, .pools = pools};
    aot_loaded_visit(tables, search_image, &search);
    return search.found;
}
