#include "runtime/ecma335/names.h"

#include <string.h>

uint32_t metadata_declaring_type(const struct metadata *metadata, uint32_t member)
{
    bool is_field = token_table(member) == TABLE_FIELD;
    /* With a table of pointers, which only edited metadata has, a type's members are not one run of rows. */
    if (!metadata_has_row(metadata, member) ||
        metadata->tables[is_field ? TABLE_FIELD_PTR : TABLE_METHOD_PTR].count)
        return 0;
    uint32_t row =
        metadata_rank(metadata, TABLE_TYPE_DEF, is_field ? TYPE_DEF_FIELDS : TYPE_DEF_METHODS, member);
    return row ? make_token(TABLE_TYPE_DEF, row) : 0;
}

uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type)
{
    if (token_table(type) == TABLE_TYPE_REF) {
        uint32_t scope = metadata_cell(metadata, type, TYPE_REF_SCOPE);
        return token_table(scope) == TABLE_TYPE_REF ? scope : 0;
    }
    uint32_t entry = make_token(TABLE_NESTED_CLASS,
                                metadata_rank(metadata, TABLE_NESTED_CLASS, NESTED_CLASS_NESTED, type));
    return metadata_cell(metadata, entry, NESTED_CLASS_NESTED) == type
               ? metadata_cell(metadata, entry, NESTED_CLASS_ENCLOSING)
               : 0;
}

static const char *identifier(const struct metadata *metadata, uint32_t token, unsigned column)
{
    const char *name = metadata_string(metadata, token, column);
    return name && strnlen(name, MAX_IDENTIFIER_LENGTH + 1) <= MAX_IDENTIFIER_LENGTH ? name : NULL;
}

const char *metadata_name(const struct metadata *metadata, uint32_t token)
{
    static const uint8_t columns[TABLE_COUNT] = {
        [TABLE_MODULE] = MODULE_NAME,
        [TABLE_TYPE_REF] = TYPE_REF_NAME,
        [TABLE_TYPE_DEF] = TYPE_DEF_NAME,
        [TABLE_FIELD] = FIELD_NAME,
        [TABLE_METHOD_DEF] = METHOD_DEF_NAME,
        [TABLE_MEMBER_REF] = MEMBER_REF_NAME,
        [TABLE_ASSEMBLY] = ASSEMBLY_NAME,
        [TABLE_ASSEMBLY_REF] = ASSEMBLY_REF_NAME,
        [TABLE_GENERIC_PARAM] = GENERIC_PARAM_NAME,
    };
    unsigned table = token_table(token);
    return table < TABLE_COUNT && columns[table] ? identifier(metadata, token, columns[table]) : NULL;
}

const char *metadata_namespace(const struct metadata *metadata, uint32_t type)
{
    if (token_table(type) == TABLE_TYPE_REF)
        return identifier(metadata, type, TYPE_REF_NAMESPACE);
    return token_table(type) == TABLE_TYPE_DEF ? identifier(metadata, type, TYPE_DEF_NAMESPACE) : NULL;
}

bool metadata_append_type_name(const struct metadata *metadata, uint32_t type, char separator,
                               struct text *text)
{
    uint32_t chain[MAX_TYPE_NESTING];
    size_t count = 0;
    do {
        if (count == MAX_TYPE_NESTING || !metadata_namespace(metadata, type) ||
            !metadata_name(metadata, type))
            return false;
        chain[count++] = type;
    } while ((type = metadata_enclosing_type(metadata, type)));
    while (count--) {
        const char *space = metadata_namespace(metadata, chain[count]);
        text_printf(text, "%s%s%s", space, *space ? "." : "", metadata_name(metadata, chain[count]));
        if (count)
            text_append_char(text, separator);
    }
    return true;
}

/* The table is sorted by owner, then by number. */
static uint32_t last_generic_parameter(const struct metadata *metadata, uint32_t owner)
{
    uint32_t last = make_token(TABLE_GENERIC_PARAM,
                               metadata_rank(metadata, TABLE_GENERIC_PARAM, GENERIC_PARAM_OWNER, owner));
    return owner && metadata_cell(metadata, last, GENERIC_PARAM_OWNER) == owner ? last : 0;
}

uint32_t metadata_count_generic_parameters(const struct metadata *metadata, uint32_t owner)
{
    uint32_t last = last_generic_parameter(metadata, owner);
    return last ? metadata_cell(metadata, last, GENERIC_PARAM_NUMBER) + 1 : 0;
}

uint32_t metadata_generic_parameter(const struct metadata *metadata, uint32_t owner, uint32_t number)
{
    uint32_t last = last_generic_parameter(metadata, owner);
    uint32_t highest = metadata_cell(metadata, last, GENERIC_PARAM_NUMBER);
    if (!last || number > highest || highest - number >= token_row(last))
        return 0;
    uint32_t found = last - (highest - number);
    return metadata_cell(metadata, found, GENERIC_PARAM_OWNER) == owner ? found : 0;
}
