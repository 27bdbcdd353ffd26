/* The library behind demangle.c: libiberty, or on macOS the system's. */
#pragma once

#include "base/text.h"

enum { MAX_DEMANGLED_LENGTH = 64 * 1024 };

/* False, with nothing appended, where the symbol is not mangled or comes out too long. */
bool demangler_append(struct text *text, const char *symbol);
bool demangler_append_ada(struct text *text, const char *symbol);
