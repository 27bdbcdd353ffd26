#include "runtime/runtime.h"

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    (void)context, (void)region;
    return NULL;
}

const struct runtime_ops cpython_runtime = {.name = "python", .title = "Python", .detect = detect};
