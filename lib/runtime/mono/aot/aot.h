/* Images that `mono --aot` made. Their symbols name their code, but their .debug_frame needs mending. */
#pragma once

#include "base/map.h"
#include "unwind/code_source.h"

#define MONO_AOT_IDENTITY_BIT (UINT64_C(1) << 54)

/* Start with the first field. */
struct aot_images {
    struct process *process;
    struct map by_module; /* From its index to an image's aot_methods, or to NULL. */
    uint64_t questions;
};

void aot_images_deinit(struct aot_images *images);
bool aot_images_has(struct aot_images *images, const struct region *region);
/* Always gives an identity. False where the image does not tell the method's bounds. */
bool aot_find_code(struct aot_images *images, const struct region *region, uint64_t address,
                   struct managed_code *code);
bool aot_find_rule(struct aot_images *images, const struct region *region, const struct code_query *query,
                   struct frame_rule *rule);
