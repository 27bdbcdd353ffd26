#include "runtime/runtime.h"

static struct runtime *detect(const struct runtime_context *context, const struct region *region)
{
    (void)context, (void)region;
    return NULL;
}

const struct runtime_ops dotnet_runtime = {
    .name = "dotnet", .title = ".NET", .launchers = (const char *const[]){"dotnet", NULL}, .detect = detect};
