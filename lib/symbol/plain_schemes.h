/* Languages whose symbols only join and decorate their names. */
#pragma once

#include "base/text.h"

/* For OCaml, Free Pascal and GNU Fortran. False, having appended nothing, for any other symbol. */
bool plain_schemes_append(struct text *text, const char *symbol);
/* Whether the symbol could be GNAT's. A C function's can look the same. */
bool looks_like_ada(const char *symbol);
