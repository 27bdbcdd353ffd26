/* libdebuginfod is loaded on demand: it brings libcurl and a TLS library, which most runs never need. */
#include <dlfcn.h>
#include <fcntl.h>

#include "object/elf/debug_files.h"

int debug_file_download(const char *build_id)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    void *library = build_id && servers && *servers ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
    if (!library)
        return -1;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return -1;
    int fd = find(client, build_id, 0, NULL);
    end(client);
    if (fd < 0)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}
