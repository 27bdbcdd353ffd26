/* Works out which of a thread's waits is its idle wait. Start with {0}. */
#pragma once

#include "analysis/stalls/stacks.h"

struct idle_candidate {
    uint32_t stack;
    struct stack_facts facts;
    uint64_t visits; /* Those in quick succession count as one, or a run of short reads would win. */
    uint64_t visit_time;
    uint64_t time_spent;
};

struct idle_election {
    VECTOR(struct idle_candidate) candidates; /* In the order first seen. */
    uint32_t last_place;
    bool is_version_1;
};

void idle_election_deinit(struct idle_election *election);
void idle_election_add(struct idle_election *election, struct stall_stacks *stacks,
                       const struct sample *sample);
/* For a wait that has turned out to be a hang. */
void idle_election_remove(struct idle_election *election, uint32_t place);
void idle_election_keep_stacks(struct idle_election *election, struct stall_stacks *stacks,
                               struct stack_compaction *compaction);
/* NULL where there is none; or, unless it is the last chance, where the evidence is still thin. */
const struct idle_candidate *idle_election_winner(const struct idle_election *election, bool is_last_chance);
