/*
 * Which method an AOT image's index stands for. The blob describes an extra method by a reference, which
 * nests references to classes and types (encode_method_ref in mono/mini/aot-compiler.c).
 */
#pragma once

#include "runtime/mono/aot/image.h"
#include "runtime/mono/jit/code_cache.h"

struct aot_identity {
    char *name; /* For the caller to free. NULL where the image does not tell it, as for most wrappers. */
    struct method_origin origin;
    uint32_t wrapper_kind; /* As the runtime numbers them; 0 for no wrapper. */
};

struct aot_identity aot_identify(struct aot_image *image, struct mono_assemblies *assemblies, uint32_t index);
