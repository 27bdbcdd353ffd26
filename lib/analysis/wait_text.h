/* Locks, threads and stacks in a few words, for people. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/* Such as "monitor Bank.Account", or "mutex 0x55d0c0de4040" for one with no name. */
void describe_lock(const struct profile *profile, uint32_t lock, struct text *text);
/* Such as "worker (4711)". */
void describe_thread(const struct profile *profile, uint32_t thread, struct text *text);
/* The leaf, and the few telling frames above it, on one line. */
void describe_stack(const struct profile *profile, uint32_t stack, struct text *text);
