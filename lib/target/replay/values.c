#include "target/replay/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"

json_t *number_to_json(uint64_t number)
{
    return json_sprintf("%" PRIx64, number);
}

uint64_t number_from_json(const json_t *json)
{
    return strtoull(json_string_value(json) ?: "", NULL, 16);
}

json_t *bytes_to_json(const void *bytes, size_t size)
{
    AUTO_FREE char *digits = hex_string(bytes, size);
    return json_string_nocheck(digits);
}

void bytes_from_json(const json_t *json, struct text *bytes)
{
    text_truncate(bytes, 0);
    for (const char *digits = json_string_value(json) ?: ""; digits[0] && digits[1]; digits += 2)
        text_append_char(bytes, (char)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16));
}

json_t *string_to_json(const char *string)
{
    if (!string)
        return json_null();
    AUTO_TEXT printable = {0};
    text_append_printable(&printable, string, strlen(string));
    return json_string(text_string(&printable));
}

json_t *registers_to_json(const struct registers *registers)
{
    json_t *values = json_array();
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        json_array_append_new(values, registers_has(registers, number)
                                          ? number_to_json(registers->value[number])
                                          : json_null());
    return json_pack("{so so sb so}", "pc", number_to_json(registers->pc), "signature_mask",
                     number_to_json(registers->signature_mask), "lacks_mode", registers->lacks_mode, "values",
                     values);
}

struct registers registers_from_json(const json_t *json)
{
    struct registers registers = {.pc = number_named(json, "pc"),
                                  .signature_mask = number_named(json, "signature_mask"),
                                  .lacks_mode = flag_named(json, "lacks_mode")};
    const json_t *values = json_object_get(json, "values");
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (json_is_string(json_array_get(values, number)))
            registers_set(&registers, number, number_at(values, number));
    return registers;
}

static uint64_t file_number(const struct mapping *mapping)
{
    return mapping->inode ? mapping->inode ^ mapping->device << 40 : 0;
}

json_t *mappings_to_json(const mapping_vector *mappings)
{
    json_t *list = json_array();
    vector_for_each (mapping, mappings) {
        const char rights[] = {mapping->readable ? 'r' : '-', mapping->writable ? 'w' : '-',
                               mapping->executable ? 'x' : '-', '\0'};
        json_array_append_new(
            list, json_pack("[o o o o s o]", number_to_json(mapping->start), number_to_json(mapping->end),
                            number_to_json(mapping->file_offset), number_to_json(file_number(mapping)),
                            rights, string_to_json(mapping->path)));
    }
    return list;
}

void mappings_from_json(const json_t *json, mapping_vector *mappings)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *row = json_array_get(json, i);
        const char *rights = json_string_value(json_array_get(row, 4)) ?: "";
        const char *path = json_string_value(json_array_get(row, 5));
        vector_push(mappings, {.start = number_at(row, 0),
                               .end = number_at(row, 1),
                               .file_offset = number_at(row, 2),
                               .inode = number_at(row, 3),
                               .path = path ? xstrdup(path) : NULL,
                               .readable = strchr(rights, 'r'),
                               .writable = strchr(rights, 'w'),
                               .executable = strchr(rights, 'x')});
    }
    vector_sort(mappings, compare_leading_key);
}

char *module_key(const struct mapping *first)
{
    return first->inode ? xasprintf("%" PRIx64, file_number(first)) : xasprintf("at %" PRIx64, first->start);
}
