#include "runtime/perf_map/switches.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/perf_map/perf_map.h"
#include "runtime/v8/launch.h"

#define NODE_MAP_FLAG "--perf-basic-prof"
/* Without the second flag, all interpreted functions share one name. */
#define NODE_FLAGS NODE_MAP_FLAG " --interpreted-frames-native-stack"
/* 1 would also write a jitdump file, which is large. */
#define DOTNET_SETTING "DOTNET_PerfMapEnabled=3"

enum { MAX_FOLDER_ENTRIES = 1000000 };

/* Node takes both - and _ in a flag. */
static bool has_node_map_flag(const char *options)
{
    return options && fnmatch("*--perf[-_]basic[-_]prof*", options, 0) == 0;
}

static bool adds_node_flags(const struct runtime_options *options)
{
    return !has_node_map_flag(getenv("NODE_OPTIONS")) && v8_launch_needs_map(options);
}

static bool user_has_dotnet_setting(void)
{
    return getenv("DOTNET_PerfMapEnabled") || getenv("COMPlus_PerfMapEnabled");
}

void perf_map_launch_environment(const struct runtime_options *options, environment_vector *variables)
{
    const char *own = getenv("NODE_OPTIONS") ?: "";
    if (adds_node_flags(options))
        vector_push(variables, xasprintf("NODE_OPTIONS=%s%s" NODE_FLAGS, own, *own ? " " : ""));
    if (!user_has_dotnet_setting())
        vector_push(variables, xstrdup(DOTNET_SETTING));
}

static bool any_matches(const struct text *list, const char *pattern)
{
    for (size_t at = 0; at < list->length; at += strlen(list->data + at) + 1)
        if (fnmatch(pattern, list->data + at, 0) == 0)
            return true;
    return false;
}

/* A script between us and the runtime may have put a setting of its own in place of ours. */
static bool has_setting(const struct invocation *invocation, const char *pattern)
{
    return !invocation->environment.length || any_matches(&invocation->environment, pattern);
}

static struct invocation invocation_of(struct process *process)
{
    struct invocation invocation = {0};
    if (process->ops->read_invocation)
        process->ops->read_invocation(process, &invocation);
    return invocation;
}

static void invocation_deinit(struct invocation *invocation)
{
    text_deinit(&invocation->arguments);
    text_deinit(&invocation->environment);
    text_deinit(&invocation->folder);
}

/* A process that has ended shows no environment, but one that we launched began with ours. */
static const char *value_of(const struct process *process, const struct text *environment, const char *name)
{
    if (!environment->length)
        return process->launched ? getenv(name) : NULL;
    for (const char *at = environment->data; at < environment->data + environment->length;
         at += strlen(at) + 1)
        if (starts_with(at, name) && at[strlen(name)] == '=')
            return at + strlen(name) + 1;
    return NULL;
}

char *dotnet_map_path(struct process *process)
{
    CLEANUP(invocation_deinit) struct invocation invocation = invocation_of(process);
    const char *folder = value_of(process, &invocation.environment, "DOTNET_PerfMapJitDumpPath")
                             ?: value_of(process, &invocation.environment, "COMPlus_PerfMapJitDumpPath");
    if (!folder || !*folder || (*folder != '/' && !invocation.folder.length))
        return NULL;
    return xasprintf("%s%s%s/perf-%d.map", *folder == '/' ? "" : invocation.folder.data,
                     *folder == '/' ? "" : "/", folder, (int)process->own_pid);
}

void leftovers_find(struct leftovers *leftovers, struct process *process,
                    const struct runtime_options *options, enum perf_map_writer writer)
{
    CLEANUP(invocation_deinit) struct invocation invocation = invocation_of(process);
    if (writer == WRITER_V8 && adds_node_flags(options) &&
        has_setting(&invocation, "NODE_OPTIONS=*" NODE_FLAGS "*") &&
        !any_matches(&invocation.arguments, "--perf[-_]basic[-_]prof*")) {
        leftovers->map = true;
        leftovers->v8_logs =
            !any_matches(&invocation.arguments, "--prof*") && !any_matches(&invocation.arguments, "--log*");
        leftovers->folder = invocation.folder.length ? text_take(&invocation.folder) : NULL;
    }
    if (writer == WRITER_DOTNET && !user_has_dotnet_setting() && has_setting(&invocation, DOTNET_SETTING))
        leftovers->map = leftovers->dotnet_image_list = true;
}

/* One for the main thread and one for each worker. */
static void remove_v8_logs(struct process *process, const char *folder)
{
    AUTO_FREE char *pattern = xasprintf("isolate-0x*-%d-v8.log", (int)process->own_pid);
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing)
        return;
    const struct dirent *entry;
    for (unsigned i = 0; i < MAX_FOLDER_ENTRIES && (entry = readdir(listing)); i++) {
        if (fnmatch(pattern, entry->d_name, 0) == 0) {
            AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
            process->ops->remove_file(process, path);
        }
    }
    closedir(listing);
}

/* The names are fixed, and remove_file has only the process's own rights: it gains nothing from us. */
void leftovers_remove(const struct leftovers *leftovers, struct process *process, const char *map_path)
{
    if (leftovers->map)
        process->ops->remove_file(process, map_path);
    if (leftovers->dotnet_image_list) {
        AUTO_FREE char *path = xasprintf("%.*sperfinfo-%d.map", (int)(path_basename(map_path) - map_path),
                                         map_path, (int)process->own_pid);
        process->ops->remove_file(process, path);
    }
    if (leftovers->v8_logs) {
        /* It may have moved on from the folder in which we started it. */
        AUTO_FREE char *ours = getcwd(NULL, 0);
        remove_v8_logs(process, ours);
        remove_v8_logs(process, leftovers->folder);
    }
}

void leftovers_deinit(struct leftovers *leftovers)
{
    free(leftovers->folder);
}
