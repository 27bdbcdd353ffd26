#include "runtime/dotnet/code_cache.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/dotnet/names.h"
#include "unwind/code_source.h"

enum { MAX_ADDRESSES = 200000, MAX_FUNCTIONS = 100000 };
/* A dynamic method's finalizer only makes another object, whose finalizer frees the code. */
enum { COLLECTIONS_TO_FREE_DYNAMIC = 2 };
/* Code that is made again and again comes back to one address under one name, as if it had never left. */
enum { CONFIRMATIONS_OF_LASTING_CODE = 16 };

void clr_code_cache_deinit(struct code_cache *cache)
{
    map_for_each (entry, &cache->by_identity) {
        struct known_code *code = map_pointer(entry);
        free(code->name);
        free(code);
    }
    map_deinit(&cache->by_address);
    map_deinit(&cache->by_start);
    map_deinit(&cache->by_identity);
}

void clr_code_cache_begin_walk(struct code_cache *cache, struct clr *clr, const struct process *process,
                               uint64_t sample_time)
{
    if (cache->by_identity.count > MAX_FUNCTIONS)
        clr_code_cache_deinit(cache);
    if (cache->by_address.count > MAX_ADDRESSES)
        map_deinit(&cache->by_address);
    cache->sample_time = sample_time;
    cache->collections = clr_collector_observe(&cache->collector, clr, process);
}

static struct known_code describe(struct clr *clr, const struct code_block *block)
{
    struct known_code code = {.block = *block};
    struct clr_method method;
    AUTO_TEXT name = {0};
    if (block->method && clr_types_read_method(clr, block->method, &method) &&
        clr_names_append_method(clr, &method, &name)) {
        code.name = text_take(&name);
        code.module = method.type.module;
        code.token = method.token;
        code.is_dynamic = method.dynamic_name;
    }
    return code;
}

/* Nameless code is looked at again too, since what was missing may have been in the making. */
static bool is_permanent(const struct known_code *code)
{
    return code->name && !code->is_dynamic && !code->block.is_collectible;
}

static bool is_same(const struct known_code *old, const struct known_code *fresh)
{
    return old->block.end == fresh->block.end && old->block.method == fresh->block.method &&
           old->block.unwind_info == fresh->block.unwind_info &&
           old->block.debug_info == fresh->block.debug_info && !strcmp(old->name ?: "", fresh->name ?: "");
}

static struct known_code *learn(struct code_cache *cache, struct clr *clr, const struct process *process,
                                const struct code_block *block)
{
    struct known_code *old = map_get_pointer(&cache->by_start, block->start);
    if (old && is_permanent(old))
        return old;
    struct known_code fresh = describe(clr, block);
    if (old && is_same(old, &fresh)) {
        free(fresh.name);
        return old;
    }
    if (old)
        old->is_gone = true;
    fresh.took_a_place = old;
    fresh.first_seen = process_now(process);
    fresh.identity = FIRST_METHOD_IDENTITY + cache->identity_count++;
    struct known_code *code = xmemdup(&fresh, sizeof fresh);
    map_put_pointer(&cache->by_identity, code->identity, code);
    map_put_pointer(&cache->by_start, block->start, code);
    return code;
}

static uint32_t collections_to_free(const struct known_code *code)
{
    return code->is_dynamic ? COLLECTIONS_TO_FREE_DYNAMIC : 1;
}

/* With W^X, all that the runtime generates is in one memory file: its write barrier and some stubs too. */
static bool is_loose_stub(struct clr *clr, const struct region *region, uint64_t address)
{
    uint8_t byte;
    return region->path && starts_with(region->path, "/memfd:doublemapper") &&
           memory_read(&clr->remote.memory, address, &byte, 1);
}

uint64_t clr_code_cache_find(struct code_cache *cache, struct clr *clr, const struct process *process,
                             const struct region *region, uint64_t address)
{
    struct known_code *code = map_get_pointer(&cache->by_address, address);
    if (code && (is_permanent(code) || (!code->is_gone && code->name && cache->collector.vtable &&
                                        cache->collections - code->alive_at < collections_to_free(code))))
        return code->identity;
    struct code_block block;
    bool is_in_section = clr_code_map_find(clr, address, &block);
    if (block.kind == CODE_STUB || (!is_in_section && !code && is_loose_stub(clr, region, address)))
        return IDENTITY_STUB;
    if (block.kind == CODE_NONE)
        return is_in_section ? IDENTITY_LOST : 0;
    code = learn(cache, clr, process, &block);
    map_put_pointer(&cache->by_address, address, code);
    if (!code->is_dynamic && !block.is_collectible)
        return code->identity;
    uint32_t then = clr_collector_count_at(&cache->collector, cache->sample_time);
    bool may_differ =
        clr_collector_observe(&cache->collector, clr, process) - then >= collections_to_free(code);
    if (may_differ && (code->took_a_place || code->first_seen > cache->sample_time ||
                       code->confirmations < CONFIRMATIONS_OF_LASTING_CODE))
        return IDENTITY_LOST | IDENTITY_IN_DOUBT;
    code->confirmations += code->alive_at != then;
    code->alive_at = then;
    return code->identity;
}
