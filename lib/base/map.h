/*
 * A hash map from uint64_t to uint64_t. Start with {0}.
 * It is consulted for every frame of every sample, where uthash's 56 bytes and one allocation for each
 * entry cost too much. Tables with other keys use uthash.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key, value;
};

struct map {
    struct map_entry *entries; /* The one past `capacity` holds MAP_NO_KEY's value. */
    size_t count, capacity;
    bool has_no_key;
};

void map_deinit(struct map *map);
/* NULL where the key is absent. Pointers into the map last until it next changes. */
uint64_t *map_find(const struct map *map, uint64_t key);
/* Adds the key with the value 0 where it is absent. */
__attribute__((returns_nonnull)) uint64_t *map_slot(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
/* The entry after `previous`, or the first where that is NULL. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

#define map_for_each(entry, map) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (struct map_entry *entry = map_next(map, NULL); (entry); (entry) = map_next(map, entry))

static inline void *map_pointer(const struct map_entry *entry)
{
    return (void *)(uintptr_t)entry->value;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? (void *)(uintptr_t)*value : NULL;
}

static inline void map_put_pointer(struct map *map, uint64_t key, const void *pointer)
{
    *map_slot(map, key) = (uintptr_t)pointer;
}
