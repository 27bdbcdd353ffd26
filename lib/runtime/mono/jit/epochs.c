#include "runtime/mono/jit/epochs.h"

#include "base/random.h"

static uint64_t read_counter(struct mono_counter *counter, const char *name,
                             const struct mono_counters *counters, struct remote *remote)
{
    const struct mono_counter *found = counter->size ? NULL : mono_counters_find(counters, name);
    if (found)
        *counter = (struct mono_counter){.address = found->address, .size = found->size};
    return counter->size ? (uint64_t)mono_counter_read(counter, remote) : 0;
}

void epochs_read(struct epochs *epochs, const struct mono_counters *counters, struct remote *remote,
                 uint64_t now)
{
    remote_refresh(remote);
    uint64_t values[LIFETIME_COUNT] = {0};
    uint64_t domains = read_counter(&epochs->domain_code, "Total code space allocated", counters, remote);
    uint64_t methods = read_counter(&epochs->dynamic_code, "Dynamic code allocs", counters, remote);
    /* Memory that dynamic code gave back may be mapped again for ordinary code. */
    uint64_t mapped = read_counter(&epochs->mapped_code, "Valloc code", counters, remote);
    bool is_known = !remote->failed && epochs->domain_code.size && epochs->dynamic_code.size;
    values[LIVES_WITH_DOMAIN] = mix_bits(is_known ? domains + 1 : now);
    values[LIVES_UNTIL_COLLECTED] = mix_bits(mix_bits(values[LIVES_WITH_DOMAIN] + methods) + mapped);
    for (int lifetime = 0; lifetime < LIFETIME_COUNT; lifetime++) {
        if (values[lifetime] != epochs->value[lifetime])
            epochs->since[lifetime] = is_known && !epochs->were_known ? 0 : now;
        epochs->value[lifetime] = values[lifetime];
    }
    epochs->were_known |= is_known;
}
