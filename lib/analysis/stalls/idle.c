#include "analysis/stalls/idle.h"

#include <string.h>

#include "base/clock.h"
#include "base/util.h"

enum { MAX_CANDIDATES = 128, MUCH_LONGER = 4, MANY_VISITS = 5 };
#define VISIT_SPACING (200 * MILLISECOND)
#define LEAST_IDLE_TIME (80 * MILLISECOND)

void idle_election_deinit(struct idle_election *election)
{
    vector_deinit(&election->candidates);
}

static void drop_slightest(struct idle_election *election)
{
    struct idle_candidate *slightest = election->candidates.items;
    vector_for_each (candidate, &election->candidates)
        slightest = candidate->time_spent < slightest->time_spent ? candidate : slightest;
    memmove(slightest, slightest + 1,
            (size_t)(&vector_last(&election->candidates) - slightest) * sizeof *slightest);
    election->candidates.count--;
}

static struct idle_candidate *find_candidate(struct idle_election *election, struct stall_stacks *stacks,
                                             uint32_t stack)
{
    struct stack_facts facts = stall_stacks_facts(stacks, stack);
    vector_for_each (candidate, &election->candidates)
        if (candidate->place == facts.place)
            return candidate;
    if (election->candidates.count == MAX_CANDIDATES)
        drop_slightest(election);
    vector_push(&election->candidates,
                {facts.place, stack, facts.depth, stall_stacks_wait_for_events(stacks, stack)});
    return &vector_last(&election->candidates);
}

void idle_election_add(struct idle_election *election, struct stall_stacks *stacks,
                       const struct sample *sample)
{
    uint32_t place = stall_stacks_facts(stacks, sample->stack).place;
    if (!stall_stacks_could_be_idle(stacks, sample)) {
        /* Woken and waiting for a core, it has not left yet. */
        election->last_place = place == election->last_place ? place : 0;
        return;
    }
    struct idle_candidate *candidate = find_candidate(election, stacks, sample->stack);
    if (!candidate->visits ||
        (place != election->last_place && sample->time >= candidate->visit_time + VISIT_SPACING)) {
        candidate->visits++;
        candidate->visit_time = sample->time;
    }
    candidate->time_spent += sample->weight * stacks->profile->settings.period;
    election->last_place = place;
}

void idle_election_keep_stacks(struct idle_election *election, struct stall_stacks *stacks,
                               struct stack_compaction *compaction)
{
    election->last_place =
        stall_stacks_facts(stacks, stack_compaction_keep(compaction, election->last_place)).place;
    vector_for_each (candidate, &election->candidates) {
        candidate->stack = stack_compaction_keep(compaction, candidate->stack);
        candidate->place = stall_stacks_facts(stacks, candidate->stack).place;
    }
}

/*
 * A thread comes back to its idle wait after every other one. That is not enough where two alternate, so it
 * also counts that an idle wait tends to be a wait for events, to lie near the root and to take more time.
 */
static int lead_over(const struct idle_candidate *one, const struct idle_candidate *other)
{
    bool visits_differ_clearly = MAX(one->visits, other->visits) > MIN(one->visits, other->visits) + 1;
    return COMPARE(one->visits, other->visits) * (visits_differ_clearly ? 2 : 1) +
           COMPARE(one->waits_for_events, other->waits_for_events) + COMPARE(other->depth, one->depth) +
           (one->time_spent / MUCH_LONGER > other->time_spent) -
           (other->time_spent / MUCH_LONGER > one->time_spent);
}

/* A wait with a sliver of the time of another that the thread returns to is only a passing delay. */
static bool is_serious(const struct idle_election *election, const struct idle_candidate *candidate)
{
    vector_for_each (other, &election->candidates)
        if (other->visits >= 2 && other->time_spent / 32 > candidate->time_spent)
            return false;
    return candidate->time_spent >= LEAST_IDLE_TIME;
}

const struct idle_candidate *idle_election_winner(const struct idle_election *election, bool is_last_chance)
{
    const struct idle_candidate *best = NULL;
    vector_for_each (candidate, &election->candidates)
        if (is_serious(election, candidate) && (!best || lead_over(candidate, best) > 0))
            best = candidate;
    if (!best || is_last_chance || best->visits >= MANY_VISITS)
        return best;
    vector_for_each (other, &election->candidates)
        if (other != best && is_serious(election, other) && lead_over(best, other) < 2)
            return NULL;
    return best->visits >= 2 || (best->waits_for_events && best->time_spent >= SECOND) ? best : NULL;
}
