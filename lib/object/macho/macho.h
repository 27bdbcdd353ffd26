/* Mach-O images as objects. All that is needed is copied when one is opened. */
#pragma once

#include "object/macho/image.h"

/* Opens files on another's behalf. Gives a descriptor, or -1. */
struct macho_opener {
    int (*open)(struct macho_opener *self, const char *path);
};

struct object *macho_create(const struct macho_image *image);
/* Takes further symbols from a dSYM or an unstripped copy. Call it before the object is used or cloned. */
void macho_add_symbols(struct object *object, const struct macho_image *image);

/*
 * Reads the slice with this build id from a thin or fat file; the first supported one where that is NULL.
 * False where there is none. Call macho_image_deinit either way.
 */
bool macho_image_init_slice(struct macho_image *image, struct memory *file, const char *build_id);

/*
 * An image loaded in a process, with symbols from a dSYM where one is found. `opener` is for those beside
 * `path`, which the process chose. NULL where no image is at the address.
 */
struct object *macho_open_loaded(struct memory *memory, uint64_t address, const char *path,
                                 struct macho_opener *opener, const struct debug_search *search);
/* object_find for Mach-O: the file at `path` or in a search folder, with its dSYM; or the dSYM alone. */
struct object *macho_find(const char *path, const char *build_id, const struct debug_search *search);
