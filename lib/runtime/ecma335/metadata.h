/*
 * The tables and heaps that describe an assembly (ECMA-335, partition II, chapters 22 to 24) or make up a
 * portable PDB. Rows count from 1. A token is a table's number in the top byte and a row in the rest.
 * Nothing here trusts the bytes: a row, column or heap index that is out of range gives 0, NULL or a failed
 * reader.
 */
#pragma once

#include "base/reader.h"

enum metadata_table {
    TABLE_MODULE,
    TABLE_TYPE_REF,
    TABLE_TYPE_DEF,
    TABLE_FIELD_PTR,
    TABLE_FIELD,
    TABLE_METHOD_PTR,
    TABLE_METHOD_DEF,
    TABLE_PARAM_PTR,
    TABLE_PARAM,
    TABLE_INTERFACE_IMPL,
    TABLE_MEMBER_REF,
    TABLE_CONSTANT,
    TABLE_CUSTOM_ATTRIBUTE,
    TABLE_FIELD_MARSHAL,
    TABLE_DECL_SECURITY,
    TABLE_CLASS_LAYOUT,
    TABLE_FIELD_LAYOUT,
    TABLE_STAND_ALONE_SIG,
    TABLE_EVENT_MAP,
    TABLE_EVENT_PTR,
    TABLE_EVENT,
    TABLE_PROPERTY_MAP,
    TABLE_PROPERTY_PTR,
    TABLE_PROPERTY,
    TABLE_METHOD_SEMANTICS,
    TABLE_METHOD_IMPL,
    TABLE_MODULE_REF,
    TABLE_TYPE_SPEC,
    TABLE_IMPL_MAP,
    TABLE_FIELD_RVA,
    TABLE_ENC_LOG,
    TABLE_ENC_MAP,
    TABLE_ASSEMBLY,
    TABLE_ASSEMBLY_PROCESSOR,
    TABLE_ASSEMBLY_OS,
    TABLE_ASSEMBLY_REF,
    TABLE_ASSEMBLY_REF_PROCESSOR,
    TABLE_ASSEMBLY_REF_OS,
    TABLE_FILE,
    TABLE_EXPORTED_TYPE,
    TABLE_MANIFEST_RESOURCE,
    TABLE_NESTED_CLASS,
    TABLE_GENERIC_PARAM,
    TABLE_METHOD_SPEC,
    TABLE_GENERIC_PARAM_CONSTRAINT,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG_INFORMATION,
    TABLE_LOCAL_SCOPE,
    TABLE_LOCAL_VARIABLE,
    TABLE_LOCAL_CONSTANT,
    TABLE_IMPORT_SCOPE,
    TABLE_STATE_MACHINE_METHOD,
    TABLE_CUSTOM_DEBUG_INFORMATION,
    TABLE_COUNT,
};

/* Columns, numbered as the standard lists them. Those of other tables can be asked for by number. */
enum { MODULE_NAME = 1, MODULE_MVID };
enum { TYPE_REF_SCOPE, TYPE_REF_NAME, TYPE_REF_NAMESPACE };
enum {
    TYPE_DEF_FLAGS,
    TYPE_DEF_NAME,
    TYPE_DEF_NAMESPACE,
    TYPE_DEF_EXTENDS,
    TYPE_DEF_FIELDS,
    TYPE_DEF_METHODS
};
enum { FIELD_FLAGS, FIELD_NAME, FIELD_SIGNATURE };
enum { METHOD_DEF_RVA, METHOD_DEF_IMPL_FLAGS, METHOD_DEF_FLAGS, METHOD_DEF_NAME, METHOD_DEF_SIGNATURE };
enum { MEMBER_REF_CLASS, MEMBER_REF_NAME, MEMBER_REF_SIGNATURE };
enum { TYPE_SPEC_SIGNATURE };
enum { ASSEMBLY_NAME = 7 };
enum { ASSEMBLY_REF_NAME = 6 };
enum { NESTED_CLASS_NESTED, NESTED_CLASS_ENCLOSING };
enum { GENERIC_PARAM_NUMBER, GENERIC_PARAM_FLAGS, GENERIC_PARAM_OWNER, GENERIC_PARAM_NAME };
enum { METHOD_SPEC_METHOD, METHOD_SPEC_INSTANTIATION };
enum { DOCUMENT_NAME };
enum { METHOD_DEBUG_DOCUMENT, METHOD_DEBUG_SEQUENCE_POINTS };

enum { METADATA_GUID_SIZE = 16, PDB_ID_SIZE = 20, METADATA_MAX_COLUMNS = 9, METADATA_MAX_ROW = 0xffffff };
enum { METADATA_MAGIC = 0x424a5342 }; /* "BSJB" */

static inline uint32_t make_token(enum metadata_table table, uint32_t row)
{
    return row <= METADATA_MAX_ROW ? (uint32_t)table << 24 | row : 0;
}

static inline unsigned token_table(uint32_t token)
{
    return token >> 24;
}

static inline uint32_t token_row(uint32_t token)
{
    return token & METADATA_MAX_ROW;
}

/* Points into the bytes that it was parsed from. */
struct metadata {
    struct reader strings, blobs, guids;
    const uint8_t *pdb_id; /* NULL but in a portable PDB. */
    struct metadata_rows {
        const uint8_t *bytes;
        uint32_t count;
        uint8_t offsets[METADATA_MAX_COLUMNS + 1]; /* Of each column. The last is the size of a row. */
    } tables[TABLE_COUNT];
};

/* The bytes start with the metadata root. */
bool metadata_parse(struct metadata *metadata, const uint8_t *bytes, size_t size);
/* The size of the metadata that starts with these bytes, of which some hundred suffice; or 0. */
uint64_t metadata_measure(const uint8_t *bytes, size_t size);

bool metadata_has_row(const struct metadata *metadata, uint32_t token);
/* A column that refers to another table, by a plain or a coded index, gives a token. */
uint32_t metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column);
/* What a column refers to in the string heap, or NULL. It may hold any bytes. */
const char *metadata_string(const struct metadata *metadata, uint32_t token, unsigned column);
struct reader metadata_blob(const struct metadata *metadata, uint32_t token, unsigned column);
struct reader metadata_blob_at(const struct metadata *metadata, uint32_t index);
/* The METADATA_GUID_SIZE bytes that identify this build of the module; or NULL. */
const uint8_t *metadata_mvid(const struct metadata *metadata);
/* In a table that is sorted by a column that refers to others: how many rows refer to `token` or less. */
uint32_t metadata_rank(const struct metadata *metadata, enum metadata_table table, unsigned column,
                       uint32_t token);

/* The compressed integers of blobs (II.23.2). */
uint32_t reader_compressed(struct reader *reader);
int32_t reader_compressed_signed(struct reader *reader);
