/* An assembly, or a portable PDB: every name, signature and line in it. */
#include "runtime/ecma335/names.h"
#include "runtime/ecma335/pdb.h"
#include "runtime/ecma335/signature.h"

enum { MAX_ROWS = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_row(const struct metadata *metadata, uint32_t token)
{
    AUTO_TEXT name = {0};
    if (!metadata_append_type_name(metadata, token, '+', &name) && name.length)
        abort();
    metadata_name(metadata, metadata_declaring_type(metadata, token));
    metadata_name(metadata, metadata_generic_parameter(metadata, token, 1));
    metadata_count_generic_parameters(metadata, token);
    for (unsigned column = 0; column < METADATA_MAX_COLUMNS; column++) {
        struct reader type = metadata_blob(metadata, token, column), method = type, arguments = type;
        signature_destroy(signature_read_type(&type));
        signature_destroy(signature_read_method(&method));
        signature_destroy(signature_read_instantiation(&arguments));
    }
}

static void read_lines(struct pdb *pdb)
{
    for (uint32_t row = 0; pdb && row < MAX_ROWS; row++) {
        AUTO_TEXT file = {0};
        uint32_t line = 0;
        if (pdb_find_line(pdb, make_token(TABLE_METHOD_DEF, row), row * 3, &file, &line) != (line != 0))
            abort();
    }
    pdb_destroy(pdb);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_block block = memory_block_over(0, data, size);
    struct assembly *assembly = assembly_from_memory(&block.memory, 0);
    if (!assembly)
        assembly = assembly_from_metadata(&block.memory, 0);
    for (unsigned table = 0; assembly && table < TABLE_COUNT; table++)
        for (uint32_t row = 0; row < MAX_ROWS && row <= assembly->metadata.tables[table].count + 1; row++)
            read_row(&assembly->metadata, make_token(table, row));
    read_lines(assembly ? pdb_from_assembly(assembly) : pdb_from_bytes(data, size));
    assembly_destroy(assembly);
    return 0;
}
