/* Keeps each distinct string once, under a dense id. Start with {0}. Id 0 is the empty string. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct string_table {
    struct string_entry *by_text;
    VECTOR(struct string_entry *) by_id;
};

void string_table_deinit(struct string_table *table);
/* The bytes may hold NULs, so that a packed struct can be a key too. */
uint32_t string_table_add_bytes(struct string_table *table, const void *bytes, size_t size);
uint32_t string_table_add(struct string_table *table, const char *string);
/* Stays valid, and in place, until the table ends. */
const char *string_table_get(const struct string_table *table, uint32_t id);
/* One more than the highest id. */
uint32_t string_table_count(const struct string_table *table);
