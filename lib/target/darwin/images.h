/* The images that dyld has loaded in a task. Start with {0}. */
#pragma once

#include <mach/mach.h>

#include "space/process.h"
#include "target/darwin/dyld_layout.h"

struct loaded_image {
    uint64_t header;
    char *path;
    bool is_permanent;       /* In the shared cache. */
    mapping_vector segments; /* They borrow the path. */
};

struct image_list {
    VECTOR(struct loaded_image) images; /* By address. */
    struct dyld_state read_at;
};

/* Reads the list again where it has changed. Keeps the old one while dyld is changing it. */
void image_list_refresh(struct image_list *list, task_t port, struct memory *memory);
void image_list_deinit(struct image_list *list);

/* False, with nothing to release, where no image is at the address. */
bool loaded_image_init(struct loaded_image *image, struct memory *memory, uint64_t header, const char *path);
void loaded_image_deinit(struct loaded_image *image);
