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
