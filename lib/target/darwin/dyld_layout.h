/* The part of <mach-o/dyld_images.h> that is read from a 64-bit process. dyld only ever adds to its end. */
#pragma once

#include <stdint.h>

enum { DYLD_VERSION_WITH_TIMESTAMP = 15 };

/* struct dyld_image_info */
struct dyld_image {
    uint64_t header, path, modified;
};

/* struct dyld_all_image_infos */
struct dyld_state {
    uint32_t version, image_count;
    uint64_t images; /* 0 while dyld changes the array. */
    uint64_t unused[2];
    uint64_t dyld_header; /* dyld is not in the array. */
    uint64_t unused_too[18];
    uint64_t changed;
    uint64_t dyld_path;
};
