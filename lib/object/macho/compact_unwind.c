/* The section is an index of pages, each a list of function offsets with their encodings. */
#include "object/macho/compact_unwind.h"

#include "base/reader.h"

enum { MAX_SECTION_SIZE = 64 << 20, INDEX_ENTRY_SIZE = 12 };

struct section {
    const struct macho_image *image;
    struct reader bytes, common_encodings;
    compact_entry_vector *entries;
};

/* False where the entries are out of order, or more than the section has room for. */
static bool add_entry(struct section *section, uint64_t offset, uint32_t encoding)
{
    const struct macho_image *image = section->image;
    compact_entry_vector *entries = section->entries;
    struct compact_entry entry = {image->address + offset, encoding};
    if (entries->count > section->bytes.size / 4 ||
        (entries->count && entry.address < vector_last(entries).address))
        return false;
    uint32_t size_offset;
    if (compact_size_is_in_code(image->arch, encoding, &size_offset) &&
        !memory_read(image->memory, macho_locate_text(image, entry.address + size_offset), &entry.stack_size,
                     sizeof entry.stack_size))
        entry.encoding = 0;
    vector_push(entries, entry);
    return true;
}

/* Takes an offset from `base` and a count, each of `width` bytes, and gives the array that they describe. */
static struct reader read_array(const struct section *section, struct reader *header, uint64_t base,
                                size_t width, size_t item_size)
{
    uint64_t offset = base + reader_unsigned(header, width);
    uint64_t count = reader_unsigned(header, width);
    return reader_slice(&section->bytes, count ? offset : 0, count * item_size);
}

static bool read_regular_page(struct section *section, struct reader *header, uint64_t page)
{
    struct reader items = read_array(section, header, page, 2, 8);
    while (reader_remaining(&items)) {
        uint32_t offset = reader_u32(&items);
        if (!add_entry(section, offset, reader_u32(&items)))
            return false;
    }
    return !items.failed;
}

/* An item is an 8-bit index into the common encodings and then the page's own, and a 24-bit offset. */
static bool read_compressed_page(struct section *section, struct reader *header, uint64_t page,
                                 uint64_t first)
{
    struct reader items = read_array(section, header, page, 2, 4);
    const struct reader own = read_array(section, header, page, 2, 4);
    const struct reader *common = &section->common_encodings;
    while (reader_remaining(&items)) {
        uint32_t item = reader_u32(&items);
        size_t position = (size_t)(item >> 24) * 4;
        struct reader encoding = position < common->size ? reader_slice(common, position, 4)
                                                         : reader_slice(&own, position - common->size, 4);
        if (encoding.failed || !add_entry(section, first + (item & 0xffffff), reader_u32(&encoding)))
            return false;
    }
    return !items.failed;
}

static bool read_page(struct section *section, uint64_t page, uint64_t first)
{
    struct reader header = section->bytes;
    reader_seek(&header, page);
    uint32_t kind = reader_u32(&header);
    if (kind == MACHO_UNWIND_SECOND_LEVEL_REGULAR)
        return read_regular_page(section, &header, page) && !header.failed;
    return kind == MACHO_UNWIND_SECOND_LEVEL_COMPRESSED &&
           read_compressed_page(section, &header, page, first) && !header.failed;
}

static bool read_index(struct section *section)
{
    struct reader header = section->bytes;
    if (reader_u32(&header) != MACHO_UNWIND_SECTION_VERSION)
        return false;
    section->common_encodings = read_array(section, &header, 0, 4, 4);
    reader_bytes(&header, 8); /* Personality routines. */
    struct reader index = read_array(section, &header, 0, 4, INDEX_ENTRY_SIZE);
    while (reader_remaining(&index)) {
        uint32_t first = reader_u32(&index);
        uint32_t page = reader_u32(&index);
        reader_bytes(&index, 4);
        /* The last one has no page: it marks the end of the code. */
        if (!reader_remaining(&index))
            return add_entry(section, first, 0);
        if (!read_page(section, page, first))
            return false;
    }
    return false;
}

void compact_unwind_read(const struct macho_image *image, compact_entry_vector *entries)
{
    AUTO_TEXT bytes = {0};
    uint64_t size = image->unwind_info.end - image->unwind_info.start;
    if (size > MAX_SECTION_SIZE ||
        !macho_read_range(image, macho_locate_text(image, image->unwind_info.start), size, &bytes))
        return;
    struct section section = {
        .image = image, .bytes = reader_over(bytes.data, bytes.length), .entries = entries};
    if (!read_index(&section))
        vector_deinit(entries);
}
