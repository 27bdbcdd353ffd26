/* The runtime's own Thread for each thread that has run managed code. */
#pragma once

#include "runtime/dotnet/clr.h"

/* Start with {0}. */
struct clr_threads {
    struct map by_id;      /* From the kernel's id to the Thread's address. */
    struct map by_address; /* And back. */
    uint64_t listed_at;
};

void clr_threads_deinit(struct clr_threads *threads);
/* Reads the list again, unless that was done after `since`. */
void clr_threads_list(struct clr_threads *threads, struct clr *clr, const struct process *process,
                      uint64_t since);
/* The Thread's address, or 0. Where it is not known, the list is read as by clr_threads_list. */
uint64_t clr_threads_find(struct clr_threads *threads, struct clr *clr, const struct process *process,
                          int32_t id, uint64_t since);
/* Appends its Thread.Name, of which the kernel keeps only 15 bytes. */
bool clr_thread_name(struct clr *clr, uint64_t thread, struct text *name);
