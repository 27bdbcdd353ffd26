/* Finds a process's perf map, decides whether to believe it, and follows it as it grows. */
#pragma once

#include <sys/stat.h>

#include "runtime/perf_map/parser.h"
#include "space/process.h"

#define PERF_MAP_MAX_BYTES (UINT64_C(1) << 30)

struct perf_map_file {
    struct process *process;
    struct warnings *warnings;
    char *path;
    char
        *other_path; /* Tried where there is nothing at `path`, with which it then changes places; or NULL. */
    int fd;          /* -1 until a map has been accepted. */
    bool was_refused;
    bool is_full;
    struct stat status; /* At the last read. */
    uint64_t offset;    /* How far it has been read. */
    uint64_t total;     /* Bytes read, rewritten ones too. */
    char tail[64];      /* What came just before the offset. */
    size_t tail_size;
    struct perf_map_parser parser;
};

void perf_map_file_init(struct perf_map_file *file, struct process *process, struct warnings *warnings);
void perf_map_file_deinit(struct perf_map_file *file);
/* Opens the map where none is open, or the open one was deleted. Returns whether it did. */
bool perf_map_file_look(struct perf_map_file *file);
/* Reads what has been added. Starts over where the file was rewritten; older entries then stay beneath. */
void perf_map_file_read(struct perf_map_file *file);
