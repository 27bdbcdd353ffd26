/* Capstone takes microseconds over an instruction, and programs use the same few thousand again and again. */
#include <pthread.h>
#include <string.h>

#include "arch/arm/operations.h"
#include "base/map.h"
#include "base/vector.h"

enum { MAX_ENTRIES = 12000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map places; /* From an instruction's bits to its operation's size and offset in `store`. */
static VECTOR(uint8_t) store;

/* The effects come last, so the unused ones need not be kept. */
static size_t used_size(const struct operation *operation)
{
    return offsetof(struct operation, instruction.effects) +
           operation->instruction.effect_count * sizeof(struct effect);
}

static void remember(uint64_t key, const struct operation *operation, size_t size)
{
    if (places.count == MAX_ENTRIES) {
        map_deinit(&places);
        store.count = 0;
    }
    vector_reserve(&store, store.count + size);
    memcpy(store.items + store.count, operation, size);
    *map_slot(&places, key) = (uint64_t)size << 32 | store.count;
    store.count += size;
}

bool arm_operation_of(uint32_t bits, size_t size, bool thumb, struct operation *out)
{
    uint64_t key = (uint64_t)thumb << 32 | bits;
    pthread_mutex_lock(&lock);
    const uint64_t *place = map_find(&places, key);
    bool is_valid = place ? *place >> 32 : arm_disassemble_operation(bits, size, thumb, out);
    if (place)
        memcpy(out, store.items + (uint32_t)*place, (size_t)(*place >> 32));
    else
        remember(key, out, is_valid ? used_size(out) : 0);
    pthread_mutex_unlock(&lock);
    return is_valid;
}
