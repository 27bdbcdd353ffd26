#include "runtime/ecma335/assembly.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    DEBUG_ENTRY_SIZE = 28, /* IMAGE_DEBUG_DIRECTORY */
    MAX_DEBUG_ENTRIES = 16,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE_MINOR_VERSION = 0x504d, /* Marks a CodeView entry as a portable PDB's. */
    CODEVIEW_MAGIC = 0x53445352,     /* "RSDS" */
    MAX_CODEVIEW_SIZE = 8192,
    MAX_ROOT_SIZE = 1024,
};

void assembly_destroy(struct assembly *assembly)
{
    if (!assembly)
        return;
    free(assembly->bytes);
    free(assembly->mvid);
    free(assembly->pdb_id);
    free(assembly->pdb_path);
    free(assembly->embedded_pdb);
    free(assembly);
}

/* Takes the bytes over. */
static struct assembly *create(uint8_t *bytes, size_t size)
{
    struct assembly *assembly = xcalloc(1, sizeof *assembly);
    assembly->bytes = bytes;
    assembly->size = size;
    if (!metadata_parse(&assembly->metadata, bytes, size) || !metadata_mvid(&assembly->metadata)) {
        assembly_destroy(assembly);
        return NULL;
    }
    assembly->mvid = hex_string(metadata_mvid(&assembly->metadata), METADATA_GUID_SIZE);
    return assembly;
}

/* A PDB's id is the entry's GUID, then its time stamp. */
static void read_codeview(struct assembly *assembly, const struct pe_image *image, struct pe_directory data,
                          uint32_t stamp)
{
    AUTO_FREE uint8_t *bytes = data.size <= MAX_CODEVIEW_SIZE ? pe_copy(image, data) : NULL;
    struct reader reader = reader_over(bytes, data.size);
    uint32_t magic = reader_u32(&reader);
    const uint8_t *guid = reader_bytes(&reader, METADATA_GUID_SIZE);
    reader_bytes(&reader, sizeof(uint32_t)); /* The age. */
    const char *path = reader_string(&reader);
    if (magic != CODEVIEW_MAGIC || !guid || !path)
        return;
    uint8_t id[PDB_ID_SIZE];
    memcpy(id, guid, METADATA_GUID_SIZE);
    memcpy(id + METADATA_GUID_SIZE, &stamp, sizeof stamp);
    assembly->pdb_id = hex_string(id, sizeof id);
    assembly->pdb_path = xstrdup(path);
}

static void read_debug_directory(struct assembly *assembly, const struct pe_image *image)
{
    struct pe_directory directory = image->debug;
    directory.size = MIN(directory.size, (uint32_t)MAX_DEBUG_ENTRIES * DEBUG_ENTRY_SIZE);
    AUTO_FREE uint8_t *bytes = pe_copy(image, directory);
    struct reader reader = reader_over(bytes, directory.size);
    while (reader_remaining(&reader) >= DEBUG_ENTRY_SIZE) {
        reader_bytes(&reader, sizeof(uint32_t)); /* Characteristics. */
        uint32_t stamp = reader_u32(&reader);
        reader_bytes(&reader, sizeof(uint16_t)); /* The major version. */
        uint16_t minor_version = reader_u16(&reader);
        uint32_t type = reader_u32(&reader), size = reader_u32(&reader);
        struct pe_directory data = {.rva = reader_u32(&reader), .size = size};
        reader_bytes(&reader, sizeof(uint32_t)); /* The offset in the file. */
        if (type == DEBUG_CODEVIEW && minor_version == PORTABLE_MINOR_VERSION && !assembly->pdb_id) {
            read_codeview(assembly, image, data, stamp);
        } else if (type == DEBUG_EMBEDDED_PDB && !assembly->embedded_pdb) {
            assembly->embedded_pdb = pe_copy(image, data);
            assembly->embedded_pdb_size = assembly->embedded_pdb ? size : 0;
        }
    }
}

struct assembly *assembly_from_image(const struct pe_image *image)
{
    struct assembly *assembly = create(pe_copy(image, image->metadata), image->metadata.size);
    if (assembly)
        read_debug_directory(assembly, image);
    return assembly;
}

struct assembly *assembly_from_memory(struct memory *memory, uint64_t base)
{
    struct pe_image image;
    return pe_open(&image, memory, base) ? assembly_from_image(&image) : NULL;
}

struct assembly *assembly_from_metadata(struct memory *memory, uint64_t root)
{
    uint8_t head[MAX_ROOT_SIZE];
    uint64_t size = metadata_measure(head, memory->read(memory, root, head, sizeof head));
    return size <= PE_MAX_DIRECTORY_SIZE ? create(memory_copy(memory, root, (size_t)size), (size_t)size)
                                         : NULL;
}

static size_t read_file(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    int fd = CONTAINER_OF(memory, struct file_memory, memory)->fd;
    ssize_t count = pread(fd, buffer, size, (off_t)address);
    return count < 0 ? 0 : (size_t)count;
}

struct file_memory file_memory_over(int fd)
{
    return (struct file_memory){.memory = {.read = read_file}, .fd = fd};
}

struct assembly *assembly_from_file(int fd)
{
    struct file_memory file = file_memory_over(fd);
    return assembly_from_memory(&file.memory, 0);
}
