/* What `dump` and `stalls` both say of waits, deadlocks and thread pools, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "analysis/thread_groups.h"
#include "base/text.h"

/* Such as "waits for monitor Account, held by audit (4712)". The sample has a lock. */
void describe_wait(const struct profile *profile, const struct sample *sample, struct text *text);
/* These go on from the words that begin their line, such as "Deadlock". */
void print_deadlock(const struct profile *profile, const struct deadlock *deadlock);
void print_exhausted_pool(const struct profile *profile, const thread_group_vector *groups);

/* The names of its frames, outermost first. */
json_t *stack_as_json(const struct profile *profile, uint32_t stack);
json_t *thread_ids_as_json(const struct profile *profile, const sample_vector *samples);
/* Adds "waits_for", where the sample has a lock. */
void add_wait_to_json(json_t *json, const struct profile *profile, const struct sample *sample);
json_t *exhausted_pool_as_json(const struct profile *profile, const thread_group_vector *groups);
