/* Object files that have been opened, shared by all processes that map them. */
#pragma once

#include "space/process.h"

/* Lives as long as its set. All but `object` is fixed, so that other threads may read it. */
struct module {
    uint32_t index; /* Dense, from 0. */
    char *path;
    struct object *object; /* The sampling thread's handle. */
};

struct module_set;

struct module_set *module_set_create(const struct debug_search *search);
void module_set_destroy(struct module_set *set);
/* The module whose lowest mapping this is, opened on first sight. NULL where it is no object file. */
struct module *module_set_open(struct module_set *set, struct process *process, const struct mapping *first);
