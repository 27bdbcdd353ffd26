#include "target/cpu_credit.h"

#include "base/random.h"
#include "base/util.h"

enum { MAX_RESERVE = 3, SAMPLES_PER_RESERVED_PERIOD = 16 };

void cpu_credit_start(struct cpu_credit *credit, uint64_t period, uint64_t *random)
{
    *credit = (struct cpu_credit){.owed = random_below(random, period)};
}

bool cpu_credit_is_due(const struct cpu_credit *credit, uint64_t period)
{
    return credit->owed >= period;
}

static uint32_t spend(struct cpu_credit *credit, uint64_t period, uint64_t weight)
{
    weight = MIN(weight, (uint64_t)UINT32_MAX);
    credit->owed -= weight * period;
    credit->samples++;
    return (uint32_t)weight;
}

uint32_t cpu_credit_take(struct cpu_credit *credit, uint64_t period)
{
    uint64_t due = credit->owed / period;
    if (!due)
        return 0;
    /*
     * A reserve absorbs the jitter of the ticks, so that a busy thread gets a weight of 1 at each. It grows
     * slowly, since in a short life it would shift time from the start to the end.
     */
    uint64_t reserve = MIN(credit->samples / SAMPLES_PER_RESERVED_PERIOD, (uint32_t)MAX_RESERVE);
    return spend(credit, period, due > reserve ? due - reserve : 1);
}

uint32_t cpu_credit_settle(struct cpu_credit *credit, uint64_t period)
{
    return spend(credit, period, credit->owed / period);
}
