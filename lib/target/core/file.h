/* A core file's bytes. They are mapped, never loaded, since a core can be larger than memory. */
#pragma once

#include <time.h>

#include "base/error.h"
#include "base/reader.h"

struct core_file {
    struct reader bytes;
    time_t time;
};

/* One that zstd compressed, as systemd keeps them, is first unpacked into a nameless temporary file. */
struct error *core_file_open(struct core_file *file, const char *path);
void core_file_close(struct core_file *file);
