/* Whose code a frame is, for --only. Judged from names and paths, so that it works on any recording. */
#pragma once

#include "profile/profile.h"

/* The page's script knows these numbers. */
enum origin {
    ORIGIN_NOTE, /* No code: a wait, a marker or an event's subject. */
    ORIGIN_OWN_MANAGED,
    ORIGIN_CLASS_LIBRARY,
    ORIGIN_OWN_NATIVE,
    ORIGIN_RUNTIME, /* The native code of a managed runtime. */
    ORIGIN_SYSTEM,
};

typedef bool module_test(const char *file_name);

/* The test may be NULL. */
enum origin origin_of_frame(const struct profile *profile, const struct frame *frame,
                            module_test *is_runtime_module);
