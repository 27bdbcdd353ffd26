/* Recognises other tools' text, so that a refusal or a warning can name the cause. */
#pragma once

#include <stdbool.h>

/* For a line that is no stack: what kind of file it shows, and what to do about that; or NULL. */
const char *describe_foreign_line(const char *line);
/* Whether a stack's first name, which is taken for a thread's, is very unlikely to be one. */
bool looks_like_function(const char *name);
