#include "object/elf/kept_file.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/memory.h"
#include "base/util.h"

/* The rest is for processes and threads. */
enum { SHARE_OF_DESCRIPTORS = 8, VIEW_COUNT = 2 };

struct kept_file {
    atomic_uint users;
    int fd;
    /* Where there is no descriptor. libelf writes to what it is given, so each handle needs a view of its
     * own. */
    size_t size;
    void *original;
    void *views[VIEW_COUNT];
    atomic_uint taken_views;
};

static atomic_size_t kept_descriptors;

static void *map_privately(int fd, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

static bool give_up_descriptor(struct kept_file *kept)
{
    struct stat status;
    if (fstat(kept->fd, &status) != 0 || status.st_size != (off_t)(size_t)status.st_size)
        return false;
    kept->size = (size_t)status.st_size;
    bool is_mapped = elf_file_may_map(&status);
    kept->original = map_privately(is_mapped ? kept->fd : -1, kept->size);
    if (!kept->original || (!is_mapped && pread(kept->fd, kept->original, kept->size, 0) < 0))
        return false;
    for (size_t i = 0; is_mapped && i < VIEW_COUNT; i++)
        kept->views[i] = map_privately(kept->fd, kept->size);
    close_indirect(&kept->fd);
    kept_descriptors--;
    return true;
}

struct kept_file *kept_file_create(int fd)
{
    if (fd < 0)
        return NULL;
    struct kept_file *kept = xcalloc(1, sizeof *kept);
    kept->users = 1;
    kept->fd = fd;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (++kept_descriptors <= limit.rlim_cur / SHARE_OF_DESCRIPTORS || give_up_descriptor(kept))
        return kept;
    kept_file_release(kept);
    return NULL;
}

struct kept_file *kept_file_share(struct kept_file *kept)
{
    if (kept)
        kept->users++;
    return kept;
}

void kept_file_release(struct kept_file *kept)
{
    if (!kept || --kept->users)
        return;
    kept_descriptors -= kept->fd >= 0;
    close_indirect(&kept->fd);
    if (kept->original)
        munmap(kept->original, kept->size);
    for (size_t i = kept->taken_views; i < VIEW_COUNT; i++)
        if (kept->views[i])
            munmap(kept->views[i], kept->size);
    free(kept);
}

bool kept_file_open_elf(struct kept_file *kept, struct elf_file *file)
{
    if (!kept || kept->fd >= 0)
        return elf_file_open(file, kept ? kept->fd : -1);
    unsigned index = kept->taken_views++;
    void *view = index < VIEW_COUNT ? kept->views[index] : NULL;
    if (!view && (view = map_privately(-1, kept->size)))
        memcpy(view, kept->original, kept->size);
    return elf_file_open_view(file, view, kept->size);
}

size_t kept_file_read(const struct kept_file *kept, uint64_t offset, void *buffer, size_t size)
{
    if (kept->fd >= 0) {
        ssize_t done = pread(kept->fd, buffer, size, (off_t)offset);
        return done > 0 ? (size_t)done : 0;
    }
    struct memory_block block = memory_block_over(0, kept->original, kept->size);
    return block.memory.read(&block.memory, offset, buffer, size);
}
