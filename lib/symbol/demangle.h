/* Symbols as a programmer would write them. */
#pragma once

#include "base/text.h"

/* Demangles C++ and Rust, and drops versions (@GLIBC_2.34) and compilers' suffixes (.cold, .isra.0). */
void demangle_append(struct text *text, const char *symbol, bool is_ada);
