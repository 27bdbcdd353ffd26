#include "runtime/ecma335/metadata.h"

#include <string.h>

#include "base/util.h"

/* A column's type. The tables' numbers, plus COLUMN_ROW, are plain indexes. */
enum column_type {
    COLUMN_NONE,
    U16,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_CUSTOM_ATTRIBUTE,
    HAS_FIELD_MARSHAL,
    HAS_DECL_SECURITY,
    MEMBER_REF_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    CUSTOM_ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD_DEF,
    HAS_CUSTOM_DEBUG_INFORMATION,
    COLUMN_ROW,
};

#define ROW(table) (COLUMN_ROW + TABLE_##table)
#define ATTRIBUTE_OWNERS \
    ROW(METHOD_DEF), ROW(FIELD), ROW(TYPE_REF), ROW(TYPE_DEF), ROW(PARAM), ROW(INTERFACE_IMPL), \
        ROW(MEMBER_REF), ROW(MODULE), ROW(DECL_SECURITY), ROW(PROPERTY), ROW(EVENT), ROW(STAND_ALONE_SIG), \
        ROW(MODULE_REF), ROW(TYPE_SPEC), ROW(ASSEMBLY), ROW(ASSEMBLY_REF), ROW(FILE), ROW(EXPORTED_TYPE), \
        ROW(MANIFEST_RESOURCE), ROW(GENERIC_PARAM), ROW(GENERIC_PARAM_CONSTRAINT), ROW(METHOD_SPEC)

enum { MAX_TAGS = 32, NARROW_BITS = 16, MAX_STREAMS = 16, TABLE_BITS = 64 };

/* II.24.2.6: the low bits of a coded index choose the table. */
static const struct coded_index {
    uint8_t bits;
    uint8_t tables[MAX_TAGS];
} coded_indexes[COLUMN_ROW] = {
    [TYPE_DEF_OR_REF] = {.bits = 2, .tables = {ROW(TYPE_DEF), ROW(TYPE_REF), ROW(TYPE_SPEC)}},
    [HAS_CONSTANT] = {.bits = 2, .tables = {ROW(FIELD), ROW(PARAM), ROW(PROPERTY)}},
    [HAS_CUSTOM_ATTRIBUTE] = {.bits = 5, .tables = {ATTRIBUTE_OWNERS}},
    [HAS_FIELD_MARSHAL] = {.bits = 1, .tables = {ROW(FIELD), ROW(PARAM)}},
    [HAS_DECL_SECURITY] = {.bits = 2, .tables = {ROW(TYPE_DEF), ROW(METHOD_DEF), ROW(ASSEMBLY)}},
    [MEMBER_REF_PARENT] = {.bits = 3,
                           .tables = {ROW(TYPE_DEF), ROW(TYPE_REF), ROW(MODULE_REF), ROW(METHOD_DEF),
                                      ROW(TYPE_SPEC)}},
    [HAS_SEMANTICS] = {.bits = 1, .tables = {ROW(EVENT), ROW(PROPERTY)}},
    [METHOD_DEF_OR_REF] = {.bits = 1, .tables = {ROW(METHOD_DEF), ROW(MEMBER_REF)}},
    [MEMBER_FORWARDED] = {.bits = 1, .tables = {ROW(FIELD), ROW(METHOD_DEF)}},
    [IMPLEMENTATION] = {.bits = 2, .tables = {ROW(FILE), ROW(ASSEMBLY_REF), ROW(EXPORTED_TYPE)}},
    [CUSTOM_ATTRIBUTE_TYPE] = {.bits = 3, .tables = {[2] = ROW(METHOD_DEF), ROW(MEMBER_REF)}},
    [RESOLUTION_SCOPE] = {.bits = 2,
                          .tables = {ROW(MODULE), ROW(MODULE_REF), ROW(ASSEMBLY_REF), ROW(TYPE_REF)}},
    [TYPE_OR_METHOD_DEF] = {.bits = 1, .tables = {ROW(TYPE_DEF), ROW(METHOD_DEF)}},
    [HAS_CUSTOM_DEBUG_INFORMATION] = {.bits = 5,
                                      .tables = {ATTRIBUTE_OWNERS, ROW(DOCUMENT), ROW(LOCAL_SCOPE),
                                                 ROW(LOCAL_VARIABLE), ROW(LOCAL_CONSTANT),
                                                 ROW(IMPORT_SCOPE)}},
};

static const uint8_t schema[TABLE_COUNT][METADATA_MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(FIELD), ROW(METHOD_DEF)},
    [TABLE_FIELD_PTR] = {ROW(FIELD)},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD_PTR] = {ROW(METHOD_DEF)},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW(PARAM)},
    [TABLE_PARAM_PTR] = {ROW(PARAM)},
    [TABLE_PARAM] = {U16, U16, STRING},
    [TABLE_INTERFACE_IMPL] = {ROW(TYPE_DEF), TYPE_DEF_OR_REF},
    [TABLE_MEMBER_REF] = {MEMBER_REF_PARENT, STRING, BLOB},
    [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [TABLE_CUSTOM_ATTRIBUTE] = {HAS_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_TYPE, BLOB},
    [TABLE_FIELD_MARSHAL] = {HAS_FIELD_MARSHAL, BLOB},
    [TABLE_DECL_SECURITY] = {U16, HAS_DECL_SECURITY, BLOB},
    [TABLE_CLASS_LAYOUT] = {U16, U32, ROW(TYPE_DEF)},
    [TABLE_FIELD_LAYOUT] = {U32, ROW(FIELD)},
    [TABLE_STAND_ALONE_SIG] = {BLOB},
    [TABLE_EVENT_MAP] = {ROW(TYPE_DEF), ROW(EVENT)},
    [TABLE_EVENT_PTR] = {ROW(EVENT)},
    [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [TABLE_PROPERTY_MAP] = {ROW(TYPE_DEF), ROW(PROPERTY)},
    [TABLE_PROPERTY_PTR] = {ROW(PROPERTY)},
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [TABLE_METHOD_SEMANTICS] = {U16, ROW(METHOD_DEF), HAS_SEMANTICS},
    [TABLE_METHOD_IMPL] = {ROW(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [TABLE_IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, ROW(MODULE_REF)},
    [TABLE_FIELD_RVA] = {U32, ROW(FIELD)},
    [TABLE_ENC_LOG] = {U32, U32},
    [TABLE_ENC_MAP] = {U32},
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [TABLE_ASSEMBLY_PROCESSOR] = {U32},
    [TABLE_ASSEMBLY_OS] = {U32, U32, U32},
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, ROW(ASSEMBLY_REF)},
    [TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, ROW(ASSEMBLY_REF)},
    [TABLE_FILE] = {U32, STRING, BLOB},
    [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {ROW(TYPE_DEF), ROW(TYPE_DEF)},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [TABLE_GENERIC_PARAM_CONSTRAINT] = {ROW(GENERIC_PARAM), TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG_INFORMATION] = {ROW(DOCUMENT), BLOB},
    [TABLE_LOCAL_SCOPE] = {ROW(METHOD_DEF), ROW(IMPORT_SCOPE), ROW(LOCAL_VARIABLE), ROW(LOCAL_CONSTANT), U32,
                           U32},
    [TABLE_LOCAL_VARIABLE] = {U16, U16, STRING},
    [TABLE_LOCAL_CONSTANT] = {STRING, BLOB},
    [TABLE_IMPORT_SCOPE] = {ROW(IMPORT_SCOPE), BLOB},
    [TABLE_STATE_MACHINE_METHOD] = {ROW(METHOD_DEF), ROW(METHOD_DEF)},
    [TABLE_CUSTOM_DEBUG_INFORMATION] = {HAS_CUSTOM_DEBUG_INFORMATION, GUID, BLOB},
};

enum heap_flag { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, HAS_EXTRA_DATA = 0x40 };

struct stream {
    uint32_t offset, size;
    const char *name;
};

static void skip_padding(struct reader *reader)
{
    reader_bytes(reader, -reader->position % sizeof(uint32_t));
}

/* II.24.2.1 and 2. Returns how many there are; 0 where this is no metadata. */
static size_t read_streams(struct reader root, struct stream streams[MAX_STREAMS])
{
    if (reader_u32(&root) != METADATA_MAGIC)
        return 0;
    reader_bytes(&root, sizeof(uint64_t));  /* The format's version, and a reserved word. */
    reader_bytes(&root, reader_u32(&root)); /* The runtime's version. */
    reader_bytes(&root, sizeof(uint16_t));  /* Flags. */
    size_t count = reader_u16(&root);
    if (count > MAX_STREAMS)
        return 0;
    for (size_t i = 0; i < count; i++) {
        streams[i].offset = reader_u32(&root);
        streams[i].size = reader_u32(&root);
        streams[i].name = reader_string(&root);
        skip_padding(&root);
    }
    return root.failed ? 0 : count;
}

uint64_t metadata_measure(const uint8_t *bytes, size_t size)
{
    struct stream streams[MAX_STREAMS];
    uint64_t end = 0;
    for (size_t i = read_streams(reader_over(bytes, size), streams); i--;)
        end = MAX(end, (uint64_t)streams[i].offset + streams[i].size);
    return end;
}

static unsigned column_width(unsigned type, unsigned heap_flags, const uint32_t counts[TABLE_COUNT])
{
    static const uint8_t heaps[] = {[STRING] = WIDE_STRINGS, [GUID] = WIDE_GUIDS, [BLOB] = WIDE_BLOBS};
    if (type == COLUMN_NONE)
        return 0;
    if (type <= BLOB)
        return type == U32 || heap_flags & heaps[type] ? 4 : 2;
    if (type >= COLUMN_ROW)
        return counts[type - COLUMN_ROW] >> NARROW_BITS ? 4 : 2;
    const struct coded_index *coded = &coded_indexes[type];
    for (size_t tag = 0; tag < MAX_TAGS; tag++)
        if (coded->tables[tag] && counts[coded->tables[tag] - COLUMN_ROW] >> (NARROW_BITS - coded->bits))
            return 4;
    return 2;
}

static bool read_counts(struct reader *reader, uint64_t present, uint32_t counts[TABLE_COUNT])
{
    for (unsigned table = 0; table < TABLE_BITS; table++) {
        if (!(present >> table & 1))
            continue;
        if (table >= TABLE_COUNT || !schema[table][0])
            return false;
        counts[table] = reader_u32(reader);
        if (counts[table] > METADATA_MAX_ROW)
            return false;
    }
    return !reader->failed;
}

/* II.24.2.6. `counts` comes with those of the assembly, whose tables a PDB refers to but does not hold. */
static bool read_tables(struct metadata *metadata, struct reader stream, uint32_t counts[TABLE_COUNT])
{
    enum { HEAP_FLAGS_OFFSET = 6 };
    reader_seek(&stream, HEAP_FLAGS_OFFSET);
    unsigned heap_flags = reader_u8(&stream);
    reader_bytes(&stream, sizeof(uint8_t));
    uint64_t present = reader_u64(&stream);
    reader_bytes(&stream, sizeof(uint64_t)); /* Which are sorted. */
    if (!read_counts(&stream, present, counts))
        return false;
    if (heap_flags & HAS_EXTRA_DATA)
        reader_bytes(&stream, sizeof(uint32_t));
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        struct metadata_rows *rows = &metadata->tables[table];
        for (size_t i = 0; i < METADATA_MAX_COLUMNS; i++)
            rows->offsets[i + 1] =
                (uint8_t)(rows->offsets[i] + column_width(schema[table][i], heap_flags, counts));
        rows->count = present >> table & 1 ? counts[table] : 0;
        rows->bytes = reader_bytes(&stream, (uint64_t)rows->count * rows->offsets[METADATA_MAX_COLUMNS]);
    }
    return !stream.failed;
}

bool metadata_parse(struct metadata *metadata, const uint8_t *bytes, size_t size)
{
    struct reader root = reader_over(bytes, size), tables = reader_over(NULL, 0);
    struct stream streams[MAX_STREAMS];
    uint32_t counts[TABLE_COUNT] = {0};
    struct metadata parsed = {.strings = tables, .blobs = tables, .guids = tables};
    *metadata = parsed;
    for (size_t i = read_streams(root, streams); i--;) {
        struct reader stream = reader_slice(&root, streams[i].offset, streams[i].size);
        const char *name = streams[i].name;
        if (!strcmp(name, "#~") || !strcmp(name, "#-")) {
            tables = stream;
        } else if (!strcmp(name, "#Strings")) {
            parsed.strings = stream;
        } else if (!strcmp(name, "#Blob")) {
            parsed.blobs = stream;
        } else if (!strcmp(name, "#GUID")) {
            parsed.guids = stream;
        } else if (!strcmp(name, "#Pdb")) {
            parsed.pdb_id = reader_bytes(&stream, PDB_ID_SIZE);
            reader_bytes(&stream, sizeof(uint32_t)); /* The entry point. */
            if (!read_counts(&stream, reader_u64(&stream), counts))
                return false;
        } else if (!strcmp(name, "#JTD")) {
            return false; /* An edit's delta, whose indexes are all wide. */
        }
        if (stream.failed)
            return false;
    }
    if (!read_tables(&parsed, tables, counts))
        return false;
    *metadata = parsed;
    return true;
}

bool metadata_has_row(const struct metadata *metadata, uint32_t token)
{
    return token_table(token) < TABLE_COUNT && token_row(token) &&
           token_row(token) <= metadata->tables[token_table(token)].count;
}

static uint32_t raw_cell(const struct metadata_rows *rows, uint32_t row, unsigned column)
{
    uint32_t value = 0;
    memcpy(&value,
           rows->bytes + (size_t)(row - 1) * rows->offsets[METADATA_MAX_COLUMNS] + rows->offsets[column],
           (size_t)(rows->offsets[column + 1] - rows->offsets[column]));
    return value;
}

uint32_t metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column)
{
    if (!metadata_has_row(metadata, token) || column >= METADATA_MAX_COLUMNS)
        return 0;
    uint32_t value = raw_cell(&metadata->tables[token_table(token)], token_row(token), column);
    unsigned type = schema[token_table(token)][column];
    if (type <= BLOB)
        return value;
    if (type < COLUMN_ROW) {
        const struct coded_index *coded = &coded_indexes[type];
        type = coded->tables[value & ((1U << coded->bits) - 1)];
        value >>= coded->bits;
    }
    return type ? make_token(type - COLUMN_ROW, value) : 0;
}

const char *metadata_string(const struct metadata *metadata, uint32_t token, unsigned column)
{
    if (!metadata_has_row(metadata, token))
        return NULL;
    struct reader heap = metadata->strings;
    reader_seek(&heap, metadata_cell(metadata, token, column));
    return reader_string(&heap);
}

struct reader metadata_blob_at(const struct metadata *metadata, uint32_t index)
{
    struct reader heap = metadata->blobs;
    reader_seek(&heap, index);
    uint32_t size = reader_compressed(&heap);
    return reader_slice(&heap, heap.position, size);
}

struct reader metadata_blob(const struct metadata *metadata, uint32_t token, unsigned column)
{
    struct reader blob = metadata_blob_at(metadata, metadata_cell(metadata, token, column));
    blob.failed |= !metadata_has_row(metadata, token);
    return blob;
}

const uint8_t *metadata_mvid(const struct metadata *metadata)
{
    uint64_t index = metadata_cell(metadata, make_token(TABLE_MODULE, 1), MODULE_MVID);
    struct reader guid = reader_slice(&metadata->guids, (index - 1) * METADATA_GUID_SIZE, METADATA_GUID_SIZE);
    return reader_bytes(&guid, METADATA_GUID_SIZE);
}

/* A token as a column of that type holds it; 0 where it cannot. */
static uint32_t encode(unsigned type, uint32_t token)
{
    if (type >= COLUMN_ROW)
        return type == COLUMN_ROW + token_table(token) ? token_row(token) : 0;
    for (uint32_t tag = 0; tag < MAX_TAGS; tag++)
        if (coded_indexes[type].tables[tag] == COLUMN_ROW + token_table(token))
            return token_row(token) << coded_indexes[type].bits | tag;
    return 0;
}

uint32_t metadata_rank(const struct metadata *metadata, enum metadata_table table, unsigned column,
                       uint32_t token)
{
    const struct metadata_rows *rows = &metadata->tables[table];
    uint32_t key = encode(schema[table][column], token), low = 0, high = rows->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (raw_cell(rows, middle + 1, column) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Big-endian, with the length in the first byte's top bits: 0, 10 or 110. */
static uint32_t read_compressed(struct reader *reader, unsigned *bits)
{
    uint32_t value = reader_u8(reader);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    *bits = more == 0 ? 7 : more == 1 ? 14 : 29;
    reader->failed |= value >= 0xe0;
    while (more--)
        value = value << 8 | reader_u8(reader);
    return reader->failed ? 0 : value & ((1U << *bits) - 1);
}

uint32_t reader_compressed(struct reader *reader)
{
    unsigned bits;
    return read_compressed(reader, &bits);
}

int32_t reader_compressed_signed(struct reader *reader)
{
    unsigned bits;
    uint32_t value = read_compressed(reader, &bits);
    return (int32_t)(value >> 1) - (value & 1 ? 1 << (bits - 1) : 0);
}
