#include "runtime/mono/source/mdb.h"

#include "runtime/ecma335/metadata.h"

#define MDB_MAGIC UINT64_C(0x45e82623fd7fa614)
enum { MAJOR_VERSION = 50, MAX_PATH_LENGTH = 4096, HIDDEN_LINE = 0xfeefee };
/* Of the OffsetTable's fields, in the file. */
enum { SOURCE_COUNT_OFFSET = 56, METHOD_COUNT_OFFSET = 68, LINE_BASE_OFFSET = 96 };
/* A SourceFileEntry has an index and its data's offset; a MethodEntry a token, its data's, and its lines'. */
enum { SOURCE_SIZE = 8, SOURCE_DATA_OFFSET = 4, METHOD_SIZE = 12, METHOD_LINES_OFFSET = 8 };

/* Line programs are DWARF's, with fewer instructions. */
enum { OP_EXTENDED, OP_COPY, OP_ADVANCE_OFFSET, OP_ADVANCE_LINE, OP_SET_FILE, OP_ADD_CONSTANT = 8 };
enum { EXTENDED_END = 1, EXTENDED_TOGGLE_HIDDEN = 0x40 };

struct row {
    int64_t il_offset, line;
    uint32_t file;
    bool is_hidden;
};

static struct reader read_table(struct reader *header, uint64_t position, unsigned row_size)
{
    reader_seek(header, position);
    uint64_t count = reader_u32(header);
    return reader_slice(header, reader_u32(header), count * row_size);
}

bool mdb_parse(struct mdb *mdb, const uint8_t *bytes, size_t size)
{
    struct reader header = reader_over(bytes, size);
    *mdb = (struct mdb){.file = header};
    if (reader_u64(&header) != MDB_MAGIC || reader_u32(&header) != MAJOR_VERSION)
        return false;
    reader_bytes(&header, sizeof(uint32_t)); /* The minor version. */
    mdb->mvid = reader_bytes(&header, METADATA_GUID_SIZE);
    uint32_t stated_size = reader_u32(&header);
    mdb->sources = read_table(&header, SOURCE_COUNT_OFFSET, SOURCE_SIZE);
    mdb->methods = read_table(&header, METHOD_COUNT_OFFSET, METHOD_SIZE);
    reader_seek(&header, LINE_BASE_OFFSET);
    mdb->line_base = (int32_t)reader_u32(&header);
    mdb->line_range = reader_u32(&header);
    mdb->opcode_base = reader_u32(&header);
    return !header.failed && stated_size <= size && !mdb->sources.failed && !mdb->methods.failed &&
           mdb->line_range && mdb->opcode_base > OP_ADD_CONSTANT && mdb->opcode_base <= UINT8_MAX;
}

static uint32_t u32_at(struct reader reader, uint64_t position)
{
    reader_seek(&reader, position);
    return reader_u32(&reader);
}

/* The methods are in the order of their tokens. 0 where it has no lines. */
static uint32_t find_program(const struct mdb *mdb, uint32_t method)
{
    for (uint64_t low = 0, high = mdb->methods.size / METHOD_SIZE; low < high;) {
        uint64_t middle = (low + high) / 2;
        uint32_t token = u32_at(mdb->methods, middle * METHOD_SIZE);
        if (token == method)
            return u32_at(mdb->methods, middle * METHOD_SIZE + METHOD_LINES_OFFSET);
        if (token < method)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* Numbers are 32 bits in two's complement, though they are encoded as if unsigned. */
static int32_t read_number(struct reader *program)
{
    return (int32_t)(uint32_t)reader_uleb128(program);
}

/* Runs up to the next row. False at the end, and where the program is damaged. */
static bool next_row(const struct mdb *mdb, struct reader *program, struct row *row)
{
    while (!program->failed) {
        uint32_t op = reader_u8(program);
        if (op >= mdb->opcode_base) {
            row->il_offset += (op - mdb->opcode_base) / mdb->line_range;
            row->line += (int64_t)mdb->line_base + (op - mdb->opcode_base) % mdb->line_range;
            return true;
        }
        switch (op) {
        case OP_EXTENDED: {
            uint8_t size = reader_u8(program);
            const uint8_t *extended = reader_bytes(program, size);
            program->failed |= !size;
            if (program->failed || *extended == EXTENDED_END)
                return false;
            row->is_hidden ^= *extended == EXTENDED_TOGGLE_HIDDEN;
            break;
        }
        case OP_COPY:
            return true;
        case OP_ADVANCE_OFFSET:
            row->il_offset += read_number(program);
            break;
        case OP_ADVANCE_LINE:
            row->line += read_number(program);
            break;
        case OP_SET_FILE:
            row->file = (uint32_t)read_number(program);
            break;
        case OP_ADD_CONSTANT:
            row->il_offset += (UINT8_MAX - mdb->opcode_base) / mdb->line_range;
            break;
        default:
            program->failed = true;
        }
    }
    return false;
}

/* Files count from 1. */
static bool append_file(const struct mdb *mdb, uint32_t number, struct text *file)
{
    uint64_t entry = (uint64_t)(number - 1) * SOURCE_SIZE;
    struct reader data = mdb->file;
    reader_seek(&data, u32_at(mdb->sources, entry + SOURCE_DATA_OFFSET));
    uint64_t length = reader_uleb128(&data);
    const uint8_t *name = reader_bytes(&data, length);
    if (!number || u32_at(mdb->sources, entry) != number || !name || !length || length > MAX_PATH_LENGTH)
        return false;
    text_append_printable(file, (const char *)name, (size_t)length);
    return true;
}

bool mdb_find_line(const struct mdb *mdb, uint32_t method, uint32_t il_offset, struct text *file,
                   uint32_t *line)
{
    uint32_t start = find_program(mdb, method);
    struct reader program = mdb->file;
    reader_seek(&program, start);
    struct row row = {.line = 1, .file = 1}, found = {0};
    /* It is run to its end, which damage seldom lets it reach. */
    while (start && next_row(mdb, &program, &row))
        if (!row.is_hidden && row.line > 0 && row.line < HIDDEN_LINE &&
            (row.il_offset <= il_offset || !found.line))
            found = row;
    if (program.failed || !found.line || !append_file(mdb, found.file, file))
        return false;
    *line = (uint32_t)found.line;
    return true;
}
