/* Threads that do the same thing, given one sample of each. */
#pragma once

#include "analysis/deadlock.h"

typedef VECTOR(sample_vector) thread_group_vector;

/* Equal for stacks with the same functions, whatever their addresses. */
uint64_t stack_hash_of_names(const struct profile *profile, uint32_t stack);
/* The roles of all its frames. */
uint16_t stack_roles(const struct profile *profile, uint32_t stack);

/* Groups by state and stack. Busy threads come first, then those that wait for an owner; then larger groups.
 */
thread_group_vector thread_groups_find(const struct profile *profile, const sample_vector *samples);
void thread_groups_deinit(thread_group_vector *groups);

/*
 * The workers of a thread pool, grouped, where there are several and each is blocked within a job, so that
 * queued work waits. Otherwise empty. The samples are of one process.
 */
thread_group_vector thread_groups_of_exhausted_pool(const struct profile *profile,
                                                    const sample_vector *samples);
