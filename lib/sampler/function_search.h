/*
 * Finds native functions by what a user types: a symbol, a demangled name with or without its parameters,
 * MODULE:NAME, or MODULE+0xOFFSET.
 */
#pragma once

#include "base/map.h"
#include "runtime/function_match.h"
#include "space/space.h"

/* Set `name`, and leave the rest 0. */
struct function_search {
    const char *name;
    struct map by_module; /* Each module's matches, with the file's own addresses. */
};

void function_search_deinit(struct function_search *search);
void function_search_run(struct function_search *search, struct space *space, function_match_vector *matches);
