#include <lzma.h>
#include <sys/mman.h>

#include "base/util.h"
#include "object/elf/debug_files.h"

#define MAX_UNPACKED_SIZE (UINT64_C(256) << 20)

int debug_file_unpack_mini(const struct elf_file *file)
{
    struct reader packed = elf_file_section_bytes(file, ".gnu_debugdata");
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed.size || lzma_stream_decoder(&stream, MAX_UNPACKED_SIZE, 0) != LZMA_OK)
        return -1;
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    int fd = memfd_create("minidebuginfo", MFD_CLOEXEC);
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && stream.total_out < MAX_UNPACKED_SIZE) {
        uint8_t piece[16 * 1024];
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        result = lzma_code(&stream, LZMA_FINISH);
        size_t size = sizeof piece - stream.avail_out;
        if (write(fd, piece, size) != (ssize_t)size)
            result = LZMA_PROG_ERROR;
    }
    if (result != LZMA_STREAM_END)
        close_indirect(&fd);
    return fd;
}
