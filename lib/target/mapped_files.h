/*
 * The files that a process had mapped, found again for a core file or a replay, which hold only part of its
 * memory. A file is used only if nothing shows it to differ from the one that was mapped.
 */
#pragma once

#include "base/map.h"
#include "space/process.h"

/* Set the first five, and leave the rest 0. */
struct mapped_files {
    struct memory *saved; /* What is left of the process's memory. */
    const mapping_vector *mappings;
    const struct debug_search *search;
    struct warnings *warnings;
    time_t saving_time;
    struct map by_inode;
};

void mapped_files_deinit(struct mapped_files *files);
/* Reads what was saved, and the rest from the files. */
size_t mapped_files_read(struct mapped_files *files, uint64_t address, void *buffer, size_t size);
/* As process_ops.open_object. Warns where the file is missing or differs. */
struct object *mapped_files_open_object(struct mapped_files *files, const struct mapping *first);
/* For a mapping whose rights were not saved. */
bool mapped_files_may_hold_code(struct mapped_files *files, const struct mapping *mapping);
/* As process_ops.open_file. */
int mapped_files_open(const struct mapped_files *files, const char *path);
