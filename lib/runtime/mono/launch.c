#include "runtime/mono/launch.h"

#include <string.h>

#include "base/alloc.h"
#include "base/util.h"

#define MAP_OPTION "--jitmap"

static bool has_item(const char *variable, const char *item, const char *separators)
{
    for (const char *list = getenv(variable); list && *list; list += strspn(list, separators)) {
        size_t length = strcspn(list, separators);
        if (length == strlen(item) && strncmp(list, item, length) == 0)
            return true;
        list += length;
    }
    return false;
}

static void add_item(environment_vector *variables, const char *variable, const char *item,
                     const char *separators)
{
    const char *old = getenv(variable);
    if (!old || !*old)
        vector_push(variables, xasprintf("%s=%s", variable, item));
    else if (!has_item(variable, item, separators))
        vector_push(variables, xasprintf("%s=%s%c%s", variable, old, separators[0], item));
}

bool mono_launch_environment(const struct runtime_options *options, environment_vector *variables)
{
    if (options->mono != MONO_MAP)
        return false;
    add_item(variables, "MONO_ENV_OPTIONS", MAP_OPTION, " \t");
    add_item(variables, "MONO_DEBUG", "disable_omit_fp", ",");
    return !has_item("MONO_ENV_OPTIONS", MAP_OPTION, " \t");
}
