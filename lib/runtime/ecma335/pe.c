#include "runtime/ecma335/pe.h"

#include "base/alloc.h"
#include "base/reader.h"
#include "base/util.h"
#include "runtime/ecma335/metadata.h"

enum {
    MAX_HEADERS_SIZE = 4096,
    DOS_MAGIC = 0x5a4d,
    DOS_PE_OFFSET = 0x3c, /* IMAGE_DOS_HEADER.e_lfanew */
    PE_MAGIC = 0x4550,
    FILE_HEADER_UNUSED = 12, /* IMAGE_FILE_HEADER, from TimeDateStamp to NumberOfSymbols */
    OPTIONAL_MAGIC_64 = 0x20b,
    OPTIONAL_DIRECTORIES_32 = 96, /* IMAGE_OPTIONAL_HEADER32.DataDirectory */
    OPTIONAL_DIRECTORIES_64 = 112,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    SECTION_NAME_SIZE = 8,
    SECTION_UNUSED = 16,  /* IMAGE_SECTION_HEADER, from PointerToRelocations on */
    CLI_HEADER_SIZE = 72, /* IMAGE_COR20_HEADER */
    CLI_METADATA = 8,
    CLI_NATIVE_HEADER = 64,
};

static struct pe_directory directory_at(struct reader reader, uint64_t offset)
{
    reader_seek(&reader, offset);
    uint32_t rva = reader_u32(&reader);
    return (struct pe_directory){.rva = rva, .size = reader_u32(&reader)};
}

static bool read_headers(struct pe_image *image, struct pe_directory *cli)
{
    uint8_t bytes[MAX_HEADERS_SIZE];
    struct reader reader =
        reader_over(bytes, image->memory->read(image->memory, image->base, bytes, sizeof bytes));
    if (reader_u16(&reader) != DOS_MAGIC)
        return false;
    reader_seek(&reader, DOS_PE_OFFSET);
    reader_seek(&reader, reader_u32(&reader));
    if (reader_u32(&reader) != PE_MAGIC)
        return false;
    image->machine = reader_u16(&reader);
    size_t section_count = reader_u16(&reader);
    reader_bytes(&reader, FILE_HEADER_UNUSED);
    size_t optional_size = reader_u16(&reader);
    reader_bytes(&reader, sizeof(uint16_t)); /* Characteristics. */
    struct reader optional = reader_slice(&reader, reader.position, optional_size);
    size_t directories =
        reader_u16(&optional) == OPTIONAL_MAGIC_64 ? OPTIONAL_DIRECTORIES_64 : OPTIONAL_DIRECTORIES_32;
    image->debug = directory_at(optional, directories + DIRECTORY_DEBUG * sizeof *cli);
    *cli = directory_at(optional, directories + DIRECTORY_CLI * sizeof *cli);
    reader_bytes(&reader, optional_size);
    image->section_count = MIN(section_count, (size_t)PE_MAX_SECTIONS);
    for (size_t i = 0; i < image->section_count; i++) {
        reader_bytes(&reader, SECTION_NAME_SIZE);
        reader_bytes(&reader,
                     sizeof(uint32_t)); /* The size in memory. What the file lacks of it is only zeros. */
        image->sections[i].rva = reader_u32(&reader);
        image->sections[i].size = reader_u32(&reader);
        image->sections[i].file_offset = reader_u32(&reader);
        reader_bytes(&reader, SECTION_UNUSED);
    }
    return !reader.failed;
}

uint64_t pe_address(const struct pe_image *image, struct pe_directory range)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        uint64_t offset = (uint64_t)range.rva - section->rva;
        if (offset < section->size && range.size <= section->size - offset)
            return image->base + (image->is_flat ? section->file_offset + offset : range.rva);
    }
    return 0;
}

static bool read_cli_header(struct pe_image *image, uint32_t rva)
{
    uint8_t bytes[CLI_HEADER_SIZE];
    uint64_t address = pe_address(image, (struct pe_directory){.rva = rva, .size = sizeof bytes}), magic;
    if (!address || !memory_read(image->memory, address, bytes, sizeof bytes))
        return false;
    struct reader header = reader_over(bytes, sizeof bytes);
    image->metadata = directory_at(header, CLI_METADATA);
    image->native_header = directory_at(header, CLI_NATIVE_HEADER);
    address = pe_address(image, image->metadata);
    return address && memory_read_word(image->memory, address, sizeof(uint32_t), &magic) &&
           magic == METADATA_MAGIC;
}

bool pe_open(struct pe_image *image, struct memory *memory, uint64_t base)
{
    struct pe_directory cli;
    *image = (struct pe_image){.memory = memory, .base = base};
    if (!read_headers(image, &cli))
        return false;
    if (read_cli_header(image, cli.rva))
        return true;
    image->is_flat = true;
    return read_cli_header(image, cli.rva);
}

uint8_t *pe_copy(const struct pe_image *image, struct pe_directory range)
{
    uint64_t address = pe_address(image, range);
    return address && range.size <= PE_MAX_DIRECTORY_SIZE ? memory_copy(image->memory, address, range.size)
                                                          : NULL;
}

uint8_t *memory_copy(struct memory *memory, uint64_t address, size_t size)
{
    uint8_t last;
    /* A size that is made up seldom ends in readable bytes, and then costs no memory. */
    if (!size || !memory_read(memory, address + size - 1, &last, 1))
        return NULL;
    uint8_t *bytes = xcalloc(size, 1);
    if (memory_read(memory, address, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}
