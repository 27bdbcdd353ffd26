#include "target/core/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/util.h"

enum { PIECE_SIZE = 128 * 1024 };
#define MAX_UNPACKED_SIZE (INT64_C(1) << 40)

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void free_decompressor(ZSTD_DCtx **zstd)
{
    ZSTD_freeDCtx(*zstd);
}

/* Damage ends the data early, and the result is then a core that was cut short. */
static struct error *unpack(struct reader packed, int fd)
{
    CLEANUP(free_decompressor) ZSTD_DCtx *zstd = ZSTD_createDCtx();
    AUTO_FREE uint8_t *piece = xcalloc(PIECE_SIZE, 1);
    ZSTD_inBuffer input = {.src = packed.data, .size = packed.size};
    off_t size = 0;
    for (bool has_more = true; has_more;) {
        ZSTD_outBuffer output = {.dst = piece, .size = PIECE_SIZE};
        has_more = zstd && !ZSTD_isError(ZSTD_decompressStream(zstd, &output, &input)) &&
                   (input.pos < input.size || output.pos == output.size);
        if (!size && output.pos >= 4 && memcmp(piece, "\177ELF", 4) != 0)
            return error_create("it is zstd data, but no core file");
        /* Most of a core is zeros, which a hole stands for. */
        if (!is_all_zeros(piece, output.pos) && pwrite(fd, piece, output.pos, size) != (ssize_t)output.pos)
            return error_create("no room to unpack it; set TMPDIR to a folder that has more");
        size += (off_t)output.pos;
        if (size > MAX_UNPACKED_SIZE)
            return error_create("it unpacks to over 1 TiB");
    }
    return ftruncate(fd, size) == 0 ? NULL : error_from_errno(errno, "cannot unpack it");
}

static struct error *map(int fd, struct core_file *file)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_create("it is no regular file; save the core to one first");
    if (!status.st_size)
        return error_create("it is empty; the limit of 'ulimit -c' may have been 0, or the disk full");
    size_t size = (size_t)status.st_size;
    void *bytes =
        (off_t)size == status.st_size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return error_create("it cannot be mapped into memory; read it on a 64-bit machine, with --symbols");
    *file = (struct core_file){.bytes = reader_over(bytes, size), .time = status.st_mtime};
    return NULL;
}

struct error *core_file_open(struct core_file *file, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(errno, "cannot open it");
    TRY(map(fd, file));
    struct reader start = file->bytes;
    if (reader_u32(&start) != ZSTD_MAGICNUMBER)
        return NULL;
    CLEANUP(core_file_close) struct core_file packed = *file;
    *file = (struct core_file){0};
    /* /tmp is often in memory. */
    AUTO_FREE char *scratch = xasprintf("%s/unspool-core-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
    AUTO_CLOSE int unpacked = mkostemp(scratch, O_CLOEXEC);
    if (unpacked < 0)
        return error_from_errno(errno, "cannot make %s to unpack it", scratch);
    unlink(scratch);
    TRY(unpack(packed.bytes, unpacked));
    TRY(map(unpacked, file));
    file->time = packed.time;
    return NULL;
}

void core_file_close(struct core_file *file)
{
    if (file->bytes.data)
        munmap((void *)file->bytes.data, file->bytes.size);
    *file = (struct core_file){0};
}
