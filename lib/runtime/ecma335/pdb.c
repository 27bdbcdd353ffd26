#include "runtime/ecma335/pdb.h"

#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"

enum {
    EMBEDDED_MAGIC = 0x4244504d, /* "MPDB" */
    MAX_DEFLATE_RATIO = 1032,
    MAX_DOCUMENT_NAME = 4096,
    MAX_LINE = 0x20000000,
};

void pdb_destroy(struct pdb *pdb)
{
    if (!pdb)
        return;
    free(pdb->bytes);
    free(pdb->id);
    free(pdb);
}

/* Takes the bytes over. */
static struct pdb *create(uint8_t *bytes, size_t size)
{
    struct pdb *pdb = xcalloc(1, sizeof *pdb);
    pdb->bytes = bytes;
    pdb->size = size;
    if (!metadata_parse(&pdb->metadata, bytes, size) || !pdb->metadata.pdb_id) {
        pdb_destroy(pdb);
        return NULL;
    }
    pdb->id = hex_string(pdb->metadata.pdb_id, PDB_ID_SIZE);
    return pdb;
}

struct pdb *pdb_from_bytes(const uint8_t *bytes, size_t size)
{
    return size && size <= PE_MAX_DIRECTORY_SIZE ? create(xmemdup(bytes, size), size) : NULL;
}

struct pdb *pdb_from_file(int fd)
{
    struct stat status;
    struct file_memory file = file_memory_over(fd);
    uint64_t magic;
    if (fstat(fd, &status) || status.st_size > PE_MAX_DIRECTORY_SIZE ||
        !memory_read_word(&file.memory, 0, sizeof(uint32_t), &magic) || magic != METADATA_MAGIC)
        return NULL;
    return create(memory_copy(&file.memory, 0, (size_t)status.st_size), (size_t)status.st_size);
}

struct pdb *pdb_from_assembly(const struct assembly *assembly)
{
    struct reader reader = reader_over(assembly->embedded_pdb, assembly->embedded_pdb_size);
    uint32_t magic = reader_u32(&reader), size = reader_u32(&reader);
    z_stream stream = {.avail_in = (uInt)reader_remaining(&reader), .avail_out = size};
    if (magic != EMBEDDED_MAGIC || !size || size > PE_MAX_DIRECTORY_SIZE ||
        size / MAX_DEFLATE_RATIO > stream.avail_in || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return NULL;
    uint8_t *bytes = xcalloc(size, 1);
    stream.next_in = assembly->embedded_pdb + reader.position;
    stream.next_out = bytes;
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
    inflateEnd(&stream);
    return create(bytes, is_whole ? size : 0);
}

/* A separator, then the blobs that it joins. */
static bool append_document_name(const struct metadata *metadata, uint32_t row, struct text *file)
{
    struct reader parts = metadata_blob(metadata, make_token(TABLE_DOCUMENT, row), DOCUMENT_NAME);
    char separator = (char)reader_u8(&parts);
    AUTO_TEXT name = {0};
    for (bool is_first = true; reader_remaining(&parts); is_first = false) {
        struct reader part = metadata_blob_at(metadata, reader_compressed(&parts));
        if (part.failed || parts.position > MAX_DOCUMENT_NAME || name.length + part.size > MAX_DOCUMENT_NAME)
            return false;
        if (!is_first && separator)
            text_append_char(&name, separator);
        text_append_bytes(&name, part.data, part.size);
    }
    if (parts.failed || !name.length)
        return false;
    text_append(file, text_string(&name));
    return true;
}

bool pdb_find_line(const struct pdb *pdb, uint32_t method, uint32_t il_offset, struct text *file,
                   uint32_t *line)
{
    const struct metadata *metadata = &pdb->metadata;
    if (token_table(method) != TABLE_METHOD_DEF)
        return false;
    uint32_t entry = make_token(TABLE_METHOD_DEBUG_INFORMATION, token_row(method));
    struct reader points = metadata_blob(metadata, entry, METHOD_DEBUG_SEQUENCE_POINTS);
    reader_compressed(&points); /* The signature of its locals. */
    uint32_t document = token_row(metadata_cell(metadata, entry, METHOD_DEBUG_DOCUMENT)), found_document = 0;
    if (!document)
        document = reader_compressed(&points);
    uint64_t offset = 0;
    int64_t found_line = 0;
    for (bool is_first = true; reader_remaining(&points); is_first = false) {
        uint32_t step = reader_compressed(&points);
        if (!step && !is_first) {
            document = reader_compressed(&points);
            continue;
        }
        offset += step;
        /* Code before the first statement counts as that one. */
        if (offset > il_offset && found_document)
            break;
        uint32_t line_count = reader_compressed(&points), column_count = reader_compressed(&points);
        if (!line_count && !column_count)
            continue; /* Hidden. */
        found_line +=
            found_document ? reader_compressed_signed(&points) : (int64_t)reader_compressed(&points);
        reader_compressed(&points); /* The column. */
        found_document = document;
    }
    if (points.failed || found_line <= 0 || found_line >= MAX_LINE ||
        !append_document_name(metadata, found_document, file))
        return false;
    *line = (uint32_t)found_line;
    return true;
}
