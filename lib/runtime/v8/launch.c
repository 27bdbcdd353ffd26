#include "runtime/v8/launch.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/table.h"
#include "runtime/v8/layout.h"

enum { SEARCHED_SIZE = 1 << 14 };

/* For the caller to free, with links resolved; or NULL. */
static char *find_node(const char *program)
{
    const char *name = program && starts_with(path_basename(program), "node") ? program : "node";
    if (strchr(name, '/'))
        return realpath(name, NULL);
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

/* The first number that follows the words near the start of a file; or 0. */
static unsigned number_after(const char *path, const char *words)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char bytes[SEARCHED_SIZE + 1] = {0};
    ssize_t size = fd >= 0 ? read(fd, bytes, SEARCHED_SIZE) : 0;
    unsigned number = 0;
    for (const char *at = bytes;
         !number && size > 0 && (at = memmem(at, (size_t)(bytes + size - at), words, strlen(words))); at++)
        number = (unsigned)strtoul(at + strlen(words), NULL, 10);
    return number;
}

bool v8_launch_needs_map(const struct runtime_options *options)
{
    for (size_t row = 0; row < runtime_count; row++)
        if (strcmp(runtime_table[row]->name, "node") == 0 && (options->disabled >> row & 1))
            return true;
    AUTO_FREE char *node = find_node(options->launched_program);
    if (!node)
        return false;
    /* A distribution's Node names its library by the version; Node's own builds come with their headers. */
    AUTO_FREE char *header =
        xasprintf("%.*s../include/node/node_version.h", (int)(path_basename(node) - node), node);
    unsigned version =
        number_after(node, "libnode.so.") ?: number_after(header, "#define NODE_MODULE_VERSION ");
    return version && !v8_knows_node(version);
}
