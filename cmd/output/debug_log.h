/* The file of --debug-log. Any thread may write a line. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct debug_log {
    struct warnings outlet;
    FILE *stream;
};

struct error *debug_log_open(struct debug_log *log, const char *path);
void debug_log_close(struct debug_log *log);
