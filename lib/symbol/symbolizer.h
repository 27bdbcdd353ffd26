/* From an address in an object file to frames: inlines, demangling, and module+0xOFFSET for the nameless. */
#pragma once

#include "base/text.h"
#include "object/object.h"

struct named_frame {
    const char *name;
    const char *file; /* Or NULL. */
    uint32_t line;
    bool inlined, nameless;
};

typedef void named_frame_callback(void *context, const struct named_frame *frame);

/* Gives at least one frame, outermost first. The object may be NULL. */
void symbolize(struct object *object, const char *path, uint64_t address, named_frame_callback *callback,
               void *context);
