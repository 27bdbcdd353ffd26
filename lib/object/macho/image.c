#include "object/macho/image.h"

#include <string.h>

#include "base/alloc.h"
#include "base/reader.h"

enum { MAX_COMMANDS_SIZE = 4 << 20, MAX_SEGMENTS = 256, PIECE_SIZE = 16 << 10 };

static void read_name(struct reader *reader, char name[MACHO_NAME_SIZE + 1])
{
    const uint8_t *bytes = reader_bytes(reader, MACHO_NAME_SIZE);
    memset(name, 0, MACHO_NAME_SIZE + 1);
    if (bytes)
        memcpy(name, bytes, MACHO_NAME_SIZE);
}

static void read_section(struct macho_image *image, const struct macho_segment *segment,
                         struct reader *section)
{
    char name[MACHO_NAME_SIZE + 1];
    read_name(section, name);
    reader_bytes(section, MACHO_NAME_SIZE);
    uint64_t start = reader_u64(section);
    uint64_t end = start + reader_u64(section);
    reader_bytes(section, 16); /* File offset, alignment and relocations. */
    uint32_t flags = reader_u32(section);
    reader_bytes(section, 4);
    uint32_t stub_size = reader_u32(section);
    reader_bytes(section, 4);
    if (section->failed || end <= start)
        return;
    if (strcmp(segment->name, "__TEXT") == 0 && strcmp(name, "__unwind_info") == 0)
        image->unwind_info = (struct code_range){start, end};
    if ((flags & MACHO_SECTION_TYPE) != MACHO_S_SYMBOL_STUBS)
        stub_size = 0;
    if (flags & (MACHO_S_ATTR_PURE_INSTRUCTIONS | MACHO_S_ATTR_SOME_INSTRUCTIONS))
        vector_push(&image->code, (struct macho_code_section){start, end, stub_size});
}

static void read_segment(struct macho_image *image, struct reader *command)
{
    struct macho_segment segment;
    read_name(command, segment.name);
    segment.address = reader_u64(command);
    segment.size = reader_u64(command);
    segment.file_offset = reader_u64(command);
    segment.file_size = reader_u64(command);
    reader_bytes(command, 4);
    segment.protection = reader_u32(command);
    uint32_t section_count = reader_u32(command);
    reader_bytes(command, 4);
    if (segment.address + segment.size < segment.address || image->segments.count == MAX_SEGMENTS)
        command->failed = true;
    vector_push(&image->segments, segment);
    for (uint32_t i = 0; i < section_count && !command->failed; i++)
        read_section(image, &segment, command);
}

static struct macho_table read_table(struct reader *command)
{
    uint32_t offset = reader_u32(command);
    return (struct macho_table){offset, reader_u32(command)};
}

/* `position` is the command's offset from the header. */
static void read_command(struct macho_image *image, struct reader *command, uint64_t position)
{
    uint32_t type = reader_u32(command);
    reader_bytes(command, 4);
    if (type == MACHO_LC_SEGMENT_64) {
        read_segment(image, command);
    } else if (type == MACHO_LC_SYMTAB) {
        image->symbol_offset = reader_u32(command);
        image->symbol_count = reader_u32(command);
        image->strings = read_table(command);
    } else if (type == MACHO_LC_FUNCTION_STARTS) {
        image->function_starts = read_table(command);
    } else if (type == MACHO_LC_UUID) {
        image->uuid_address = position + command->position;
        for (size_t i = 0; i < MACHO_UUID_SIZE; i++)
            image->uuid[i] = reader_u8(command);
    } else if (type == MACHO_LC_ID_DYLIB && !image->install_name) {
        reader_seek(command, reader_u32(command));
        const char *name = reader_string(command);
        image->install_name = name ? xstrdup(name) : NULL;
    }
}

static bool read_commands(struct macho_image *image, uint32_t count, uint32_t total_size)
{
    AUTO_TEXT bytes = {0};
    if (total_size > MAX_COMMANDS_SIZE ||
        !macho_read_range(image, image->base + MACHO_HEADER_SIZE, total_size, &bytes))
        return false;
    const struct reader all = reader_over(bytes.data, bytes.length);
    uint64_t position = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct reader size = reader_slice(&all, position + 4, 4);
        struct reader command = reader_slice(&all, position, reader_u32(&size));
        read_command(image, &command, MACHO_HEADER_SIZE + position);
        if (command.failed)
            return false;
        position += command.size;
    }
    return true;
}

static const struct macho_segment *find_segment(const struct macho_image *image, const char *name)
{
    vector_for_each (segment, &image->segments)
        if (strcmp(segment->name, name) == 0)
            return segment;
    return NULL;
}

bool macho_image_init(struct macho_image *image, struct memory *memory, uint64_t base, bool is_loaded)
{
    *image = (struct macho_image){.memory = memory, .base = base, .is_loaded = is_loaded};
    uint8_t bytes[MACHO_HEADER_SIZE] = {0};
    struct reader header = reader_over(bytes, sizeof bytes);
    if (!memory_read(memory, base, bytes, sizeof bytes) || reader_u32(&header) != MACHO_MH_MAGIC_64)
        return false;
    uint32_t cpu = reader_u32(&header);
    if (cpu != MACHO_CPU_TYPE_X86_64 && cpu != MACHO_CPU_TYPE_ARM64)
        return false;
    image->arch = cpu == MACHO_CPU_TYPE_ARM64 ? &arch_aarch64 : &arch_x86_64;
    reader_bytes(&header, 4);
    image->file_type = reader_u32(&header);
    uint32_t command_count = reader_u32(&header);
    uint32_t commands_size = reader_u32(&header);
    image->flags = reader_u32(&header);
    if (!read_commands(image, command_count, commands_size))
        return false;

    const struct macho_segment *text = find_segment(image, "__TEXT");
    if (!text)
        return false;
    image->address = text->address;
    if (image->uuid_address)
        image->uuid_address += image->address;
    vector_sort(&image->code, compare_leading_key);
    return true;
}

void macho_image_deinit(struct macho_image *image)
{
    free(image->install_name);
    vector_deinit(&image->segments);
    vector_deinit(&image->code);
}

bool macho_segment_is_content(const struct macho_segment *segment)
{
    /* All images of the shared cache have the same __LINKEDIT. */
    return segment->size && segment->protection && strcmp(segment->name, "__LINKEDIT") != 0 &&
           strcmp(segment->name, "__DWARF") != 0;
}

uint64_t macho_locate_text(const struct macho_image *image, uint64_t address)
{
    return image->base + (address - image->address);
}

uint64_t macho_locate_table(const struct macho_image *image, uint32_t offset)
{
    const struct macho_segment *tables = image->is_loaded ? find_segment(image, "__LINKEDIT") : NULL;
    if (!tables)
        return image->base + offset;
    return macho_locate_text(image, tables->address) + (offset - tables->file_offset);
}

bool macho_read_range(const struct macho_image *image, uint64_t position, uint64_t size, struct text *bytes)
{
    for (uint64_t done = 0; done < size; done += PIECE_SIZE) {
        uint8_t piece[PIECE_SIZE];
        size_t wanted = (size_t)MIN(size - done, sizeof piece);
        size_t got = image->memory->read(image->memory, position + done, piece, wanted);
        text_append_bytes(bytes, piece, got);
        if (got < wanted)
            return false;
    }
    return true;
}
