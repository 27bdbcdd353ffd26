#include "runtime/mono/jit/code_cache.h"

#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"

struct code_slot {
    uint64_t start;
    struct mono_code *code;
};

static void destroy_code(struct mono_code *code)
{
    free(code->name);
    free(code);
}

void code_cache_free_replaced(struct code_cache *cache)
{
    vector_for_each (code, &cache->replaced)
        destroy_code(*code);
    cache->replaced.count = 0;
}

void code_cache_deinit(struct code_cache *cache)
{
    code_cache_free_replaced(cache);
    vector_for_each (slot, &cache->slots)
        destroy_code(slot->code);
    vector_deinit(&cache->slots);
    vector_deinit(&cache->replaced);
}

struct mono_code *code_cache_find(const struct code_cache *cache, uint64_t address)
{
    size_t rank = vector_rank(&cache->slots, address);
    struct mono_code *code = rank ? cache->slots.items[rank - 1].code : NULL;
    return code && address < code->end ? code : NULL;
}

static bool is_same(const struct mono_code *left, const struct mono_code *right)
{
    return left->start == right->start && left->end == right->end && left->program == right->program &&
           left->epilogue == right->epilogue && left->lifetime == right->lifetime &&
           left->origin.assembly == right->origin.assembly && left->info == right->info &&
           (left->name && right->name ? strcmp(left->name, right->name) == 0 : left->name == right->name);
}

struct mono_code *code_cache_put(struct code_cache *cache, const struct mono_code *code, uint64_t now)
{
    static atomic_ulong last_identity; /* Shared, so that no two processes have one in common. */
    struct mono_code *old = code_cache_find(cache, code->start);
    if (old && is_same(old, code)) {
        free(code->name);
        return old;
    }
    size_t first = vector_rank(&cache->slots, code->start) - (old ? 1 : 0);
    size_t past = vector_rank(&cache->slots, code->end - 1);
    for (size_t i = first; i < past; i++)
        vector_push(&cache->replaced, cache->slots.items[i].code);
    vector_reserve(&cache->slots, cache->slots.count + 1);
    struct code_slot *slots = cache->slots.items;
    memmove(slots + first + 1, slots + past, (cache->slots.count - past) * sizeof *slots);
    cache->slots.count += 1 - (past - first);
    struct mono_code *added = xmemdup(code, sizeof *code);
    added->identity = ++last_identity;
    added->first_seen = code->first_seen ? code->first_seen : now;
    slots[first] = (struct code_slot){.start = code->start, .code = added};
    return added;
}
