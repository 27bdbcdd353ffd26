/* The settings that make runtimes write a map, and the files that ours leave behind. */
#pragma once

#include "runtime/perf_map/parser.h"
#include "runtime/runtime.h"

/* Where DOTNET_PerfMapJitDumpPath puts the process's map, for the caller to free; or NULL. */
char *dotnet_map_path(struct process *process);

/* Files of a launched process that only our switches caused. Start with {0}. */
struct leftovers {
    bool map, dotnet_image_list, v8_logs;
    char *folder; /* Where V8 puts its logs; or NULL. */
};

/* Call while the process lives, if it can be done: it may have been given switches of the user's own. */
void leftovers_find(struct leftovers *leftovers, struct process *process,
                    const struct runtime_options *options, enum perf_map_writer writer);
void leftovers_remove(const struct leftovers *leftovers, struct process *process, const char *map_path);
void leftovers_deinit(struct leftovers *leftovers);
