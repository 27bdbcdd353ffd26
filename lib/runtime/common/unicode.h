/* Runtimes keep their strings in units of one, two or four bytes. */
#pragma once

#include "base/text.h"

/* Appends Latin-1, UTF-16 or UTF-32 as UTF-8. A NUL, and what is no character, becomes U+FFFD. */
void unicode_append(struct text *text, const void *units, size_t count, unsigned width);
