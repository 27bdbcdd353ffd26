#include "profile/views/tally.h"

#include "base/util.h"

static struct error *take_sample(struct profile_sink *sink, const struct sample *sample)
{
    if (sample->weight)
        tally_add(CONTAINER_OF(sink, struct tally, sink), sample->thread, sample->stack, sample->weight);
    return NULL;
}

void tally_init(struct tally *tally)
{
    *tally = (struct tally){.sink.sample = take_sample};
}

void tally_deinit(struct tally *tally)
{
    vector_deinit(&tally->rows);
    map_deinit(&tally->index);
}

uint32_t tally_add(struct tally *tally, uint32_t thread, uint32_t stack, uint64_t weight)
{
    uint64_t *number = map_slot(&tally->index, (uint64_t)thread << 32 | stack);
    if (!*number) {
        vector_push(&tally->rows, {.thread = thread, .stack = stack});
        *number = tally->rows.count;
    }
    tally->rows.items[*number - 1].weight += weight;
    tally->total += weight;
    return (uint32_t)*number - 1;
}
