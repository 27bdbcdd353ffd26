/*
 * Finds and reads the source files that frames name. A path comes from a target or a recording, and its text
 * goes into output that may be passed on, so only regular files with a language's extension are read.
 */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct source_file {
    struct text content;
    VECTOR(uint32_t) line_starts;
    bool is_newer; /* Than the recording, so its lines may have moved. */
};

/* Start with the profile and the folders. */
struct source_files {
    const struct profile *profile;
    const char *const *folders; /* NULL-terminated, or NULL. */
    struct map by_path;
    size_t total_size;
};

void source_files_deinit(struct source_files *files);
/* The frame's file; NULL where it is not at hand. */
const struct source_file *source_files_find(struct source_files *files, const struct frame *frame);
/* Appends a line, which is numbered from 1: printable, without tabs, and cut if very long. */
void source_file_append_line(const struct source_file *file, uint32_t number, struct text *line);
