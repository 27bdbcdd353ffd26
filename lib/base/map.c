#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

/* The table's address salts the hash, so that a file cannot be built to make every key collide. */
static size_t home_of(const struct map *map, uint64_t key)
{
    return (size_t)mix_bits(key ^ (uintptr_t)map->entries) & (map->capacity - 1);
}

static struct map_entry *probe(const struct map *map, uint64_t key)
{
    if (key == MAP_NO_KEY)
        return &map->entries[map->capacity];
    size_t index = home_of(map, key);
    while (map->entries[index].key != key && map->entries[index].key != MAP_NO_KEY)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->entries)
        return NULL;
    struct map_entry *entry = probe(map, key);
    return (key == MAP_NO_KEY ? map->has_no_key : entry->key == key) ? &entry->value : NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = xreallocarray(NULL, map->capacity + 1, sizeof *map->entries);
    memset(map->entries, 0xff, (map->capacity + 1) * sizeof *map->entries);
    map_for_each (entry, &old)
        *probe(map, entry->key) = *entry;
    free(old.entries);
}

uint64_t *map_slot(struct map *map, uint64_t key)
{
    uint64_t *value = map_find(map, key);
    if (value)
        return value;
    if (!map->entries || map->count >= map->capacity / 4 * 3)
        grow(map);
    struct map_entry *entry = probe(map, key);
    *entry = (struct map_entry){.key = key};
    map->has_no_key |= key == MAP_NO_KEY;
    map->count++;
    return &entry->value;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    map->count--;
    if (key == MAP_NO_KEY) {
        map->has_no_key = false;
        return;
    }
    /* Later entries of the run move back, so that no probe ends early at the hole. */
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].key != MAP_NO_KEY; next = (next + 1) & mask) {
        if (((next - home_of(map, map->entries[next].key)) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].key = MAP_NO_KEY;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t index = previous ? (size_t)(previous - map->entries) + 1 : 0;
    for (; index < map->capacity; index++)
        if (map->entries[index].key != MAP_NO_KEY)
            return &map->entries[index];
    return index == map->capacity && map->has_no_key ? &map->entries[index] : NULL;
}
