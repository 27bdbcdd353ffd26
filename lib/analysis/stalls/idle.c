#include "analysis/stalls/idle.h"

#include <string.h>

#include "base/clock.h"
#include "base/util.h"

enum { MAX_CANDIDATES = 128, MUCH_LONGER = 4, MANY_VISITS = 5, MOST_REQUESTS_A_TURN = 8, DECISIVE_LEAD = 4 };
#define VISIT_SPACING (200 * MILLISECOND)
#define LEAST_IDLE_TIME (80 * MILLISECOND)
#define LONGEST_PACING_SLEEP (100 * MILLISECOND)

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
        if (candidate->facts.place == facts.place)
            return candidate;
    if (election->candidates.count == MAX_CANDIDATES)
        drop_slightest(election);
    vector_push(&election->candidates, {.stack = stack, .facts = facts});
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
    election->is_version_1 = stall_stacks_are_version_1(stacks);
    struct idle_candidate *candidate = find_candidate(election, stacks, sample->stack);
    if (!candidate->visits ||
        (place != election->last_place && sample->time >= candidate->visit_time + VISIT_SPACING)) {
        candidate->visits++;
        candidate->visit_time = sample->time;
    }
    candidate->time_spent += sample->weight * stacks->profile->settings.period;
    election->last_place = place;
}

void idle_election_remove(struct idle_election *election, uint32_t place)
{
    size_t kept = 0;
    vector_for_each (candidate, &election->candidates)
        if (candidate->facts.place != place)
            election->candidates.items[kept++] = *candidate;
    election->candidates.count = kept;
}

void idle_election_keep_stacks(struct idle_election *election, struct stall_stacks *stacks,
                               struct stack_compaction *compaction)
{
    election->last_place =
        stall_stacks_facts(stacks, stack_compaction_keep(compaction, election->last_place)).place;
    vector_for_each (candidate, &election->candidates) {
        candidate->stack = stack_compaction_keep(compaction, candidate->stack);
        candidate->facts = stall_stacks_facts(stacks, candidate->stack);
    }
}

static bool waits_for_events(const struct idle_candidate *candidate)
{
    return candidate->facts.call == CALL_EVENTS;
}

/* A runtime has said that this is where its threads wait for work. */
static bool is_declared(const struct idle_candidate *candidate)
{
    return candidate->facts.roles & ROLE_IDLE;
}

static bool could_await_reply(const struct idle_candidate *candidate)
{
    return (candidate->facts.call == CALL_IO || waits_for_events(candidate)) && !candidate->facts.listens;
}

/*
 * A wait for a server's reply may poll, come oftener than the loop's own wait and take far longer. But it is
 * called from deeper down, and the loop keeps coming back to wait for input, or to sleep out its frame.
 */
static bool is_request_from(const struct idle_election *election, const struct idle_candidate *request,
                            const struct idle_candidate *loop)
{
    const struct stack_facts *inner = &request->facts, *outer = &loop->facts;
    bool accepts = outer->listens && outer->call == CALL_IO;
    if (election->is_version_1 || !could_await_reply(request) || (inner->depth < outer->depth && !accepts) ||
        (loop->visits < 2 && request->visits >= MANY_VISITS))
        return false;
    if ((inner->request_words & ~outer->request_words) && !(outer->request_words & ~inner->request_words))
        return true;
    bool paces = (outer->call == CALL_SLEEP || (outer->roles & ROLE_SLEEP)) &&
                 loop->time_spent / loop->visits < LONGEST_PACING_SLEEP;
    return loop->visits >= 2 && request->visits <= MOST_REQUESTS_A_TURN * loop->visits &&
           (outer->listens ||
            (inner->depth > outer->depth && (paces || outer->call == CALL_IO || waits_for_events(loop))));
}

/*
 * A thread comes back to its idle wait after every other one. That is not enough where two alternate, so it
 * also counts that an idle wait tends to be a wait for events, to lie near the root and to take more time.
 */
static int lead_over(const struct idle_election *election, const struct idle_candidate *one,
                     const struct idle_candidate *other)
{
    int decided = is_request_from(election, other, one) - is_request_from(election, one, other)
                      ?: is_declared(one) - is_declared(other);
    if (decided)
        return decided * DECISIVE_LEAD;
    bool visits_differ_clearly = MAX(one->visits, other->visits) > MIN(one->visits, other->visits) + 1;
    return COMPARE(one->visits, other->visits) * (visits_differ_clearly ? 2 : 1) +
           COMPARE(waits_for_events(one), waits_for_events(other)) +
           COMPARE(other->facts.depth, one->facts.depth) +
           (one->time_spent / MUCH_LONGER > other->time_spent) -
           (other->time_spent / MUCH_LONGER > one->time_spent);
}

/* A wait with a sliver of the time of another that the thread returns to is only a passing delay. */
static bool is_serious(const struct idle_election *election, const struct idle_candidate *candidate)
{
    vector_for_each (other, &election->candidates)
        if (other->visits >= 2 && other->time_spent / 32 > candidate->time_spent &&
            !is_request_from(election, other, candidate))
            return false;
    return candidate->time_spent >= LEAST_IDLE_TIME;
}

static bool is_convincing(const struct idle_election *election, const struct idle_candidate *candidate)
{
    if (election->is_version_1)
        return candidate->visits >= 2 || (waits_for_events(candidate) && candidate->time_spent >= SECOND);
    if (could_await_reply(candidate) && candidate->facts.request_words)
        return false;
    return candidate->visits >= 2 || is_declared(candidate) ||
           ((waits_for_events(candidate) || candidate->facts.listens) && candidate->time_spent >= SECOND);
}

const struct idle_candidate *idle_election_winner(const struct idle_election *election, bool is_last_chance)
{
    const struct idle_candidate *best = NULL;
    vector_for_each (candidate, &election->candidates)
        if (is_serious(election, candidate) && (!best || lead_over(election, candidate, best) > 0))
            best = candidate;
    if (!best || is_last_chance || best->visits >= MANY_VISITS)
        return best;
    vector_for_each (other, &election->candidates)
        if (other != best && is_serious(election, other) && lead_over(election, best, other) < 2)
            return NULL;
    return is_convincing(election, best) ? best : NULL;
}
