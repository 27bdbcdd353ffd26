/* How a replay spells its values in JSON. A value of the wrong type reads as zero, or as empty. */
#pragma once

#include <jansson.h>

#include "space/process.h"

enum { REPLAY_VERSION = 1 };

/* Numbers are hexadecimal strings, since addresses do not fit JSON's own. */
json_t *number_to_json(uint64_t number);
uint64_t number_from_json(const json_t *json);
json_t *bytes_to_json(const void *bytes, size_t size);
void bytes_from_json(const json_t *json, struct text *bytes);
/* Null for NULL. What is no UTF-8 is replaced. */
json_t *string_to_json(const char *string);
json_t *registers_to_json(const struct registers *registers);
struct registers registers_from_json(const json_t *json);
json_t *mappings_to_json(const mapping_vector *mappings);
/* Appends them. */
void mappings_from_json(const json_t *json, mapping_vector *mappings);
/* What a file goes by in a replay, for the caller to free. */
char *module_key(const struct mapping *first);

static inline uint64_t number_at(const json_t *array, size_t index)
{
    return number_from_json(json_array_get(array, index));
}

static inline uint64_t number_named(const json_t *object, const char *key)
{
    return number_from_json(json_object_get(object, key));
}

static inline const char *string_named(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool flag_named(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
