/*
 * The code that samples have met. Most of it stays for good. Dynamic methods and collectible assemblies are
 * freed, though never before a collection has found them unused, so that the count of collections tells when
 * to look again, and whether other code may have come to an address between a sample and its walk.
 */
#pragma once

#include "runtime/dotnet/code_map.h"
#include "runtime/dotnet/collector.h"

struct known_code {
    struct code_block block;
    uint64_t identity;
    char *name;      /* Or NULL. */
    uint64_t module; /* 0 where it has no metadata. */
    uint32_t token;
    bool is_dynamic;
    bool is_gone;
    bool took_a_place;      /* Other code was seen at its address before. */
    uint64_t first_seen;    /* A time. */
    uint32_t alive_at;      /* A count of collections, after which it was still in use. */
    uint32_t confirmations; /* How often that has moved. */
};

enum { IDENTITY_STUB = 1, IDENTITY_LOST, FIRST_METHOD_IDENTITY };

/* Start with {0}. */
struct code_cache {
    struct clr_collector collector;
    struct map by_address, by_start, by_identity;
    uint64_t identity_count;
    uint64_t sample_time;
    uint32_t collections; /* As of this walk's start. */
};

void clr_code_cache_deinit(struct code_cache *cache);
/* Entries last until the next call. */
void clr_code_cache_begin_walk(struct code_cache *cache, struct clr *clr, const struct process *process,
                               uint64_t sample_time);
/*
 * The identity of the code that was at an address when the sample was taken: IDENTITY_LOST where that can no
 * longer be told, with IDENTITY_IN_DOUBT if another sample may do better, and 0 where it is not the
 * runtime's.
 */
uint64_t clr_code_cache_find(struct code_cache *cache, struct clr *clr, const struct process *process,
                             const struct region *region, uint64_t address);

static inline const struct known_code *clr_code_cache_get(const struct code_cache *cache, uint64_t identity)
{
    return map_get_pointer(&cache->by_identity, identity);
}
