/*
 * What Mono's threads wait for, who holds it, and their uncut names. Each managed wait ends in a condition
 * variable of the C library. The structure around that is among the words of the waiter's stack, and is told
 * by the fact that it leads to the very futex on which the thread sleeps. The collector scans stacks
 * conservatively, so an object that is found there stays where it is while the wait lasts.
 */
#pragma once

#include "runtime/mono/jit/layout.h"
#include "runtime/runtime.h"

struct mono_locks;

/* Both must outlast it. The layout need not be filled in until the calls below. */
struct mono_locks *mono_locks_create(const struct mono_binary *binary, const struct mono_layout *layout);
void mono_locks_destroy(struct mono_locks *locks);

/* As the members of struct runtime_ops. */
bool mono_locks_name_thread(struct mono_locks *locks, int32_t id, struct text *name);
bool mono_locks_find_wait(struct mono_locks *locks, const struct sampled_thread *thread,
                          struct lock_wait *wait);
int32_t mono_locks_find_owner(struct mono_locks *locks, const struct lock_wait *wait);
