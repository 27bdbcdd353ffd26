/* Messages on stderr. They may quote a target's or a file's text, so they are made printable. */
#pragma once

#include "base/error.h"

/* Prints "unspool: " and one line. */
__attribute__((format(printf, 1, 2))) void terminal_say(const char *format, ...);
/* Shows a line that the next message replaces. Does nothing unless we are a terminal's foreground job. */
__attribute__((format(printf, 1, 2))) void terminal_progress(const char *format, ...);
void terminal_clear_progress(void);
/* Prints each warning as it comes. */
struct warnings *terminal_warnings(void);
/* Reports a closed pipe or a full disk. */
struct error *terminal_flush_stdout(void);
