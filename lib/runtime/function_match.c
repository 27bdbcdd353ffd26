#include "runtime/function_match.h"

#include <string.h>

#include "base/text.h"

void function_matches_deinit(function_match_vector *matches)
{
    vector_for_each (match, matches)
        free(match->choice);
    vector_deinit(matches);
}

bool function_name_fits(const char *name, const char *typed)
{
    if (!starts_with(name, typed))
        return false;
    const char *rest = name + strlen(typed);
    return !*rest || *rest == '(' || starts_with(rest, " (");
}
