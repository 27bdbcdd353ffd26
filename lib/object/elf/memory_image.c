/* Rebuilds an ELF file from a process's memory, for the vDSO and for files that cannot be opened. */
#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/reader.h"
#include "base/util.h"
#include "object/elf/elf.h"

enum { HEADERS_SIZE = 4096, PIECE_SIZE = 64 * 1024, MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 512 };
#define MAX_IMAGE_SIZE (UINT64_C(512) << 20)

struct segment {
    uint64_t type, offset, address, size;
};

struct image {
    struct memory *memory;
    int fd;
    size_t word;
    uint64_t bias, copied;
};

static struct segment read_segment(struct reader *reader, size_t word)
{
    struct segment segment = {.type = reader_u32(reader)};
    reader_bytes(reader, word == 8 ? 4 : 0);
    segment.offset = reader_unsigned(reader, word);
    segment.address = reader_unsigned(reader, word);
    reader_bytes(reader, word);
    segment.size = reader_unsigned(reader, word);
    return segment;
}

static bool copy_segment(struct image *image, const struct segment *segment)
{
    if (segment->offset > MAX_IMAGE_SIZE || segment->size > MAX_IMAGE_SIZE - image->copied)
        return false;
    image->copied += segment->size;
    AUTO_FREE uint8_t *piece = xcalloc(PIECE_SIZE, 1);
    for (uint64_t done = 0; done < segment->size; done += PIECE_SIZE) {
        size_t size = (size_t)MIN(segment->size - done, (uint64_t)PIECE_SIZE);
        if (!memory_read(image->memory, image->bias + segment->address + done, piece, size) ||
            pwrite(image->fd, piece, size, (off_t)(segment->offset + done)) != (ssize_t)size)
            return false;
    }
    return true;
}

/* glibc adds the load bias to these entries in place. */
static bool restore_dynamic_addresses(const struct image *image, const struct segment *dynamic)
{
    size_t word = image->word;
    for (uint64_t at = 0; at < MIN(dynamic->size, MAX_DYNAMIC_ENTRIES * 2 * word); at += 2 * word) {
        uint64_t tag, value, address = image->bias + dynamic->address + at;
        if (!memory_read_word(image->memory, address, word, &tag) ||
            !memory_read_word(image->memory, address + word, word, &value) || tag == DT_NULL)
            break;
        if ((tag != DT_SYMTAB && tag != DT_STRTAB && tag != DT_HASH && tag != DT_GNU_HASH) ||
            value < image->bias)
            continue;
        value -= image->bias;
        if (dynamic->offset > MAX_IMAGE_SIZE ||
            pwrite(image->fd, &value, word, (off_t)(dynamic->offset + at + word)) < 0)
            return false;
    }
    return true;
}

/* Section headers are not loaded, so the file must not claim any. */
static bool drop_section_headers(const struct image *image)
{
    static const uint8_t zeros[8];
    bool wide = image->word == 8;
    return pwrite(image->fd, zeros, image->word,
                  wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff)) > 0 &&
           pwrite(image->fd, zeros, 4, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum)) >
               0;
}

static bool copy_image(struct image *image, uint64_t base, struct reader *headers)
{
    reader_seek(headers, offsetof(Elf32_Ehdr, e_entry) + image->word);
    uint64_t table = reader_unsigned(headers, image->word);
    reader_bytes(headers, image->word + 6);
    uint16_t entry_size = reader_u16(headers), count = reader_u16(headers);
    struct segment dynamic = {0};
    for (unsigned i = 0; i < count && i < MAX_SEGMENTS; i++) {
        reader_seek(headers, table + i * entry_size);
        struct segment segment = read_segment(headers, image->word);
        if (headers->failed)
            return false;
        if (segment.type == PT_DYNAMIC)
            dynamic = segment;
        if (segment.type != PT_LOAD)
            continue;
        if (!image->copied)
            image->bias = base - (segment.address - segment.offset);
        if (!copy_segment(image, &segment))
            return false;
    }
    return restore_dynamic_addresses(image, &dynamic) && drop_section_headers(image);
}

struct object *elf_object_from_memory(struct memory *memory, uint64_t base)
{
    uint8_t bytes[HEADERS_SIZE];
    if (!memory_read(memory, base, bytes, sizeof bytes) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return NULL;
    struct reader headers = reader_over(bytes, sizeof bytes);
    struct image image = {memory, memfd_create("image", MFD_CLOEXEC), bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4};
    if (image.fd >= 0 && copy_image(&image, base, &headers))
        return elf_object_open(image.fd);
    close_indirect(&image.fd);
    return NULL;
}
