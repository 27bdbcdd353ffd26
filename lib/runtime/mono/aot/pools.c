#include "runtime/mono/aot/pools.h"

#include "runtime/mono/aot/info.h"

enum { MAX_IMAGE_SIZE = 2048, MAX_MODULE_SIZE = 1024, MAX_INFO_SIZE = 640, MAX_PADDING = 64 };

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

/* The loaded module has a copy of its file's description, which is known by the bounds of the code. */
static uint64_t find_info(struct remote *remote, uint64_t module, const struct jit_info *code)
{
    for (uint64_t info = module; info < module + MAX_MODULE_SIZE && !remote->failed; info += remote->word)
        if (aot_info_pointer(remote, info, AOT_INFO_CODE_START) == code->start &&
            aot_info_pointer(remote, info, AOT_INFO_CODE_END) == code->end &&
            remote_u32(remote, info) - 100 < 900)
            return info;
    return 0;
}

/* The limits, the first slots and the sizes are three arrays. The first pool's count times its size fills it.
 */
static uint64_t find_limits(struct remote *remote, uint64_t info)
{
    uint64_t room = aot_info_pointer(remote, info, AOT_INFO_SECOND_POOL) -
                    aot_info_pointer(remote, info, AOT_INFO_FIRST_POOL);
    for (uint64_t at = info + 8 + AOT_INFO_SECOND_POOL * remote->word; at < info + MAX_INFO_SIZE; at += 4) {
        uint64_t size = remote_u32(remote, at + 8 * AOT_POOL_COUNT);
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
        uint64_t first_slot = remote_u32(remote, pools->limits + 4 * AOT_POOL_COUNT);
        pools->used = at + AOT_POOL_COUNT * remote->word;
        pools->slots = aot_info_pointer(remote, info, AOT_INFO_GOT) + first_slot * remote->word;
        return remote_u32(remote, pools->used) <= remote_u32(remote, pools->limits) && !remote->failed;
    }
    return false;
}

static bool search_image(void *context, const struct jit_info *code)
{
    struct search *search = context;
    struct remote *remote = search->remote;
    for (unsigned offset = 0; offset < MAX_IMAGE_SIZE; offset += remote->word) {
        remote->failed = false;
        uint64_t module = remote_pointer(remote, code->owner + offset);
        uint64_t info = module && module % remote->word == 0 ? find_info(remote, module, code) : 0;
        if (info) {
            search->found = read_module(remote, module, info, search->pools);
            break;
        }
    }
    return !search->found;
}

bool aot_pools_locate(const struct jit_tables *tables, struct aot_pools *pools)
{
    /* The domain's next field is a table of the same form, with an entry for each AOT image. */
    struct jit_tables images = *tables;
    images.table_offset += tables->remote->word;
    struct search search = {tables->remote, pools};
    jit_tables_visit(&images, search_image, &search);
    return search.found;
}
