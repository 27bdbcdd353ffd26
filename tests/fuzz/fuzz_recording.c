/* An input is a whole recording, or else one unpacked chunk: checksums would stop most mutations short. */
#include <zlib.h>

#include "profile/recording/format.h"
#include "profile_checks.h"

enum { MAX_RAW_BLOCK = 128 * 1024 - 1 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void append_little_endian(struct text *file, uint64_t value, size_t size)
{
    text_append_bytes(file, &value, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > MAX_RAW_BLOCK || (size >= RECORDING_MAGIC_SIZE && !memcmp(data, RECORDING_MAGIC, 8))) {
        check_file(data, size);
        return 0;
    }
    AUTO_TEXT stored = {0};
    text_append_bytes(&stored, "\x28\xb5\x2f\xfd\x00\x38", 6); /* A zstd frame with a window of 128 KiB. */
    append_little_endian(&stored, size << 3, 3);               /* A raw block. */
    text_append_bytes(&stored, data, size);

    AUTO_TEXT file = {0};
    text_append(&file, RECORDING_MAGIC);
    append_little_endian(&file, RECORDING_VERSION - (size & 1), 4);
    append_little_endian(&file, stored.length, 4);
    append_little_endian(&file, size, 4);
    uLong sum = crc32(0, (Bytef *)file.data + RECORDING_HEADER_SIZE, 8);
    append_little_endian(&file, crc32(sum, (Bytef *)stored.data, (uInt)stored.length), 4);
    text_append_bytes(&file, stored.data, stored.length);
    check_file(file.data, file.length);
    return 0;
}
