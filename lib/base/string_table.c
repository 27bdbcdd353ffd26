#include "base/string_table.h"

#include <string.h>

#include "base/alloc.h"

#define uthash_fatal(message) alloc_fail()
#include <uthash.h>

struct string_entry {
    UT_hash_handle hh;
    uint32_t id;
    char text[];
};

void string_table_deinit(struct string_table *table)
{
    HASH_CLEAR(hh, table->by_text);
    vector_for_each (entry, &table->by_id)
        free(*entry);
    vector_deinit(&table->by_id);
}

uint32_t string_table_add_bytes(struct string_table *table, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    struct string_entry *entry;
    HASH_FIND(hh, table->by_text, bytes, size, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry + size + 1);
        memcpy(entry->text, bytes, size);
        entry->id = string_table_count(table);
        vector_push(&table->by_id, entry);
        HASH_ADD_KEYPTR(hh, table->by_text, entry->text, size, entry);
    }
    return entry->id;
}

uint32_t string_table_add(struct string_table *table, const char *string)
{
    return string_table_add_bytes(table, string, strlen(string));
}

const char *string_table_get(const struct string_table *table, uint32_t id)
{
    return id && id <= table->by_id.count ? table->by_id.items[id - 1]->text : "";
}

uint32_t string_table_count(const struct string_table *table)
{
    return (uint32_t)table->by_id.count + 1;
}
