#include "profile/thread_filter.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool thread_filter_matches(const char *const *patterns, int32_t id, bool is_main, const char *name)
{
    if (!patterns || !*patterns)
        return true;
    char number[16];
    snprintf(number, sizeof number, "%d", id);
    for (; *patterns; patterns++) {
        if ((is_main && strcmp(*patterns, "main") == 0) || strcmp(*patterns, number) == 0 ||
            strcmp(*patterns, name) == 0 || fnmatch(*patterns, name, 0) == 0)
            return true;
    }
    return false;
}

bool thread_filter_takes(const char *const *patterns, const struct profile *profile, uint32_t thread)
{
    const struct profile_thread *row = &profile->threads.items[thread];
    return thread_filter_matches(patterns, row->id, row->is_main, profile_string(profile, row->name)) ||
           (row->full_name &&
            thread_filter_matches(patterns, row->id, row->is_main, profile_string(profile, row->full_name)));
}
