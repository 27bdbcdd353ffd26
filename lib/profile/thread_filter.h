/* The meaning of -t. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Patterns are "main", a thread id or a name glob; NULL-terminated. With none, every thread matches. */
bool thread_filter_matches(const char *const *patterns, int32_t id, bool is_main, const char *name);
