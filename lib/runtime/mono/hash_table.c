#include "runtime/mono/hash_table.h"

/* In words. */
enum { TABLE_BUCKETS = 2, TABLE_BUCKET_COUNT = 3 };
enum { SLOT_KEY, SLOT_VALUE, SLOT_NEXT };
enum { MAX_CHAIN = 64 };

uint64_t mono_hash_table_get(struct remote *remote, uint64_t table, uint64_t key, uint32_t hash)
{
    uint64_t word = remote->word;
    remote->failed = !table;
    uint32_t count = remote_u32(remote, table + TABLE_BUCKET_COUNT * word);
    uint64_t buckets = remote_pointer(remote, table + TABLE_BUCKETS * word);
    uint64_t slot = count ? remote_pointer(remote, buckets + hash % count * word) : 0;
    for (unsigned i = 0; slot && i < MAX_CHAIN; i++) {
        if (remote_pointer(remote, slot + SLOT_KEY * word) == key)
            return remote_pointer(remote, slot + SLOT_VALUE * word);
        slot = remote_pointer(remote, slot + SLOT_NEXT * word);
    }
    return 0;
}
