/* The meaning of -t. */
#pragma once

#include "profile/profile.h"

/* Patterns are "main", a thread id or a name glob; NULL-terminated. With none, every thread matches. */
bool thread_filter_matches(const char *const *patterns, int32_t id, bool is_main, const char *name);
/* Tries both the system's name for the thread and a runtime's. */
bool thread_filter_takes(const char *const *patterns, const struct profile *profile, uint32_t thread);
