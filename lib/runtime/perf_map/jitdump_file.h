/* Finds a process's jitdump, which it maps so that perf can, and follows it as it grows. */
#pragma once

#include "runtime/perf_map/jitdump.h"
#include "space/space.h"

struct jitdump_file {
    struct memory memory;
    int fd;            /* -1 until one is found. */
    uint64_t searched; /* The space's generation + 1 at the last search. */
    struct jitdump dump;
};

void jitdump_file_init(struct jitdump_file *file);
void jitdump_file_deinit(struct jitdump_file *file);
void jitdump_file_update(struct jitdump_file *file, struct space *space, struct warnings *warnings);
