#include "runtime/mono/stats/counters.h"

#include <string.h>

#include "base/reader.h"

enum { MAX_COUNTERS = 4096 };
/* MonoCounter, in words (mono/utils/mono-counters.c). */
enum { NODE_NEXT, NODE_NAME, NODE_ADDRESS, NODE_TYPE, NODE_SIZE };

/* From mono/utils/mono-counters.h, which is public. */
enum counter_type {
    TYPE_INT,
    TYPE_UINT,
    TYPE_WORD,
    TYPE_LONG,
    TYPE_ULONG,
    TYPE_DOUBLE,
    TYPE_STRING,
    TYPE_INTERVAL,
    TYPE_MASK = 0xf,
    TYPE_CALLBACK = 0x80,
    UNIT_MASK = 0xf << 24,
    UNIT_TIME = 2 << 24,
};

void mono_counters_deinit(struct mono_counters *counters)
{
    vector_for_each (counter, &counters->list)
        free(counter->name);
    vector_deinit(&counters->list);
}

/* The function loads a flag, takes a lock, and loads the head. On 32 bits the flag is word-sized too. */
void mono_counters_locate(struct mono_counters *counters, const struct mono_binary *binary)
{
    struct accessor accessor;
    mono_binary_accessor(binary, "mono_counters_foreach", &accessor);
    for (size_t i = 1; i < accessor.load_count && !counters->head; i++)
        if (!accessor.loads[i].from_argument && accessor.loads[i].size == binary->process->arch->word_size)
            counters->head = counters->link = accessor.loads[i].where;
}

/* False where it is no counter. */
static bool add_counter(struct mono_counters *counters, struct remote *remote, uint64_t node)
{
    AUTO_TEXT name = {0};
    remote_name(remote, remote_pointer(remote, node + NODE_NAME * remote->word), &name);
    uint64_t address = remote_pointer(remote, node + NODE_ADDRESS * remote->word);
    uint32_t flags = remote_u32(remote, node + NODE_TYPE * remote->word), type = flags & TYPE_MASK;
    uint64_t size = remote_pointer(remote, node + NODE_SIZE * remote->word);
    if (remote->failed || !name.length || type > TYPE_INTERVAL)
        return false;
    if ((flags & TYPE_CALLBACK) || type == TYPE_STRING)
        return true;
    if (size != (type <= TYPE_UINT ? 4 : type == TYPE_WORD ? remote->word : 8))
        return false;
    vector_push(&counters->list, {.name = text_take(&name),
                                  .address = address,
                                  .size = (uint8_t)size,
                                  .is_signed = type != TYPE_UINT && type != TYPE_ULONG,
                                  .is_real = type == TYPE_DOUBLE,
                                  .is_time = (flags & UNIT_MASK) == UNIT_TIME});
    return true;
}

void mono_counters_update(struct mono_counters *counters, struct remote *remote)
{
    /* The nodes are freed at shutdown, after the head is cleared. */
    if (!counters->head || !remote_pointer(remote, counters->head))
        return;
    for (; counters->passed < MAX_COUNTERS; counters->passed++) {
        uint64_t node = remote_pointer(remote, counters->link);
        if (!node || !add_counter(counters, remote, node))
            break;
        counters->link = node;
    }
    remote->failed = false;
}

const struct mono_counter *mono_counters_find(const struct mono_counters *counters, const char *name)
{
    vector_for_each (counter, &counters->list)
        if (strcmp(counter->name, name) == 0)
            return counter;
    return NULL;
}

int64_t mono_counter_read(const struct mono_counter *counter, struct remote *remote)
{
    if (!counter)
        return 0;
    uint64_t bits = remote_integer(remote, counter->address, counter->size);
    return counter->is_signed ? sign_extend(bits, counter->size * 8U) : (int64_t)bits;
}
