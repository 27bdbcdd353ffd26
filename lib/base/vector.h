/* A typed, growing array. Start with {0}. The macros evaluate their vector argument more than once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define VECTOR(type) \
    struct { \
        __typeof__(type) *items; \
        size_t count, capacity; \
    }

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t *capacity, size_t wanted,
                                                   size_t item_size);

#define vector_reserve(vector, wanted) \
    ((void)((!(vector)->items || (size_t)(wanted) > (vector)->capacity) && \
            ((vector)->items = \
                 vector_grow((vector)->items, &(vector)->capacity, (wanted), sizeof *(vector)->items))))

#define vector_push(vector, ...) \
    do { \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__; \
        vector_reserve(vector, (vector)->count + 1); \
        (vector)->items[(vector)->count++] = pushed_; \
    } while (0)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_deinit(vector) \
    (free((vector)->items), (vector)->items = NULL, (void)((vector)->count = (vector)->capacity = 0))

#define vector_sort(vector, compare) \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) \
                         : (void)0)

/* `item` is a pointer to each element in turn. */
#define vector_for_each(item, vector) \
    for (__typeof__(&*(vector)->items) item = (vector)->items; /* NOLINT(bugprone-macro-parentheses) */ \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

/* For elements that begin with a uint64_t and are sorted by it: how many have a key that is <= `key`. */
#define vector_rank(vector, key) sorted_rank((vector)->items, (vector)->count, sizeof *(vector)->items, key)
size_t sorted_rank(const void *items, size_t count, size_t item_size, uint64_t key);
/* Orders such elements, for vector_sort. */
int compare_leading_key(const void *left, const void *right);
