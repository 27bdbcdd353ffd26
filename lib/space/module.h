/* Object files that have been opened, shared by all processes that map them. */
#pragma once

#include "space/process.h"

/* Lives as long as its set. Other threads may read its index and path. */
struct module {
    uint32_t index; /* Dense, from 0. */
    char *path;
    char *build_id; /* Or NULL. */
    uint64_t offset_in_file;
    struct object *object; /* The sampling thread's handle. NULL while the module is closed. */
    size_t users;          /* The spaces that have it. */
    uint64_t unused_since; /* Or 0. */
    /* Bytes that tell it from any other file in memory: its build id, or else its header. */
    uint8_t mark[64];
    size_t mark_size;
    uint64_t mark_offset; /* From the start of its lowest mapping. */
    struct module *older; /* An earlier file with the same device and inode. */
};

struct module_set;

struct module_set *module_set_create(const struct debug_search *search);
void module_set_destroy(struct module_set *set);
/* The module whose lowest mapping this is, opened on first sight. NULL where it is no object file. */
struct module *module_set_open(struct module_set *set, struct process *process, const struct mapping *first);
/* Takes the object. */
typedef void module_closer(void *context, const struct module *module, struct object *object);
/* Closes the modules that have long had no users, so that their memory and their files are let go. */
void module_set_close_unused(struct module_set *set, uint64_t now, module_closer *closer, void *context);
/* Whether the module is loaded at `base`. True where the process is gone. */
bool module_is_at(const struct module *module, struct process *process, uint64_t base);
/* Where an object's build id is in memory, from the start of its lowest mapping; or 0. */
uint64_t object_build_id_offset(const struct object *object);
