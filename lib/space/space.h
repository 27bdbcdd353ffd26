/* A process's mappings, and the modules in them. */
#pragma once

#include "space/module.h"

/* An executable mapping. */
struct region {
    uint64_t start, end;
    const char *path; /* NULL for anonymous memory. */
    uint64_t seen_at; /* When it was first listed. */
    /* The rest is set by space_find. */
    struct module *module; /* NULL where the code is in no object file. */
    uint64_t bias;         /* The address in the process, less the address in the file. */
    uint64_t base;         /* The start of the module's lowest mapping. */
    /* When it was first seen, if it then took the place of another module's code; or 0. */
    uint64_t replaced_at;
};

struct space;

struct space *space_create(struct process *process, struct module_set *modules);
void space_destroy(struct space *space);

struct process *space_process(const struct space *space);
/* Reads the mappings again. Keeps the old ones where the process is gone. */
void space_refresh(struct space *space);
/* When the last refresh began. */
uint64_t space_refresh_time(const struct space *space);
/* Goes up whenever executable mappings change. Regions last until it does. */
uint64_t space_generation(const struct space *space);
/* Goes up only when code was unmapped or replaced, so that facts cached by address may be wrong. */
uint64_t space_epoch(const struct space *space);

/* All mappings, as of the last refresh. */
const mapping_vector *space_mappings(const struct space *space);

/* The code at an address, with its module opened. NULL where nothing executable is mapped. */
const struct region *space_find(struct space *space, uint64_t address);

enum presence {
    WAS_PRESENT,
    MAY_HAVE_BEEN_ABSENT, /* It is there now, but another library may have been then. */
    IS_GONE,              /* The next refresh finds what is there now. */
};

/* Whether a region's module was in memory at the time of a capture. dlclose leaves no other sign. */
enum presence space_check(struct space *space, const struct region *region, uint64_t time);
