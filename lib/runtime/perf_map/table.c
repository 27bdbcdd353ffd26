#include "runtime/perf_map/table.h"

enum {
    GRID_COUNT = 7,
    SMALLEST_CELL_BITS = 6,
    GRID_STEP_BITS = 4,
    MAX_CELL_ENTRIES = 80, /* More than fit in a cell side by side. */
};

static unsigned cell_bits(unsigned grid)
{
    return SMALLEST_CELL_BITS + GRID_STEP_BITS * grid;
}

static uint64_t cell_key(unsigned grid, uint64_t address)
{
    return address >> cell_bits(grid) << 3 | grid;
}

void code_table_deinit(struct code_table *table)
{
    vector_deinit(&table->entries);
    vector_deinit(&table->links);
    map_deinit(&table->cells);
    string_table_deinit(&table->names);
}

static bool covers(const struct code_entry *outer, const struct code_entry *inner)
{
    return outer->start <= inner->start && outer->start + outer->size >= inner->start + inner->size;
}

/* Puts the newest entry first, and drops those that it hides. */
static void add_to_cell(struct code_table *table, uint64_t key)
{
    uint64_t *first = map_slot(&table->cells, key);
    vector_push(&table->links, {.entry = (uint32_t)table->entries.count - 1, .next = (uint32_t)*first});
    *first = table->links.count;
    struct code_link *kept = &vector_last(&table->links);
    for (unsigned count = 1; kept->next;) {
        struct code_link *link = &table->links.items[kept->next - 1];
        if (count == MAX_CELL_ENTRIES ||
            covers(&vector_last(&table->entries), &table->entries.items[link->entry])) {
            kept->next = link->next;
        } else {
            kept = link;
            count++;
        }
    }
}

struct code_entry *code_table_add(struct code_table *table, uint64_t start, uint64_t size, const char *name)
{
    if (!size || size > CODE_TABLE_MAX_SIZE || start + size < start)
        return NULL;
    unsigned grid = 0;
    while (size > UINT64_C(1) << cell_bits(grid))
        grid++;
    table->grids_in_use |= 1U << grid;
    vector_push(&table->entries,
                {.start = start, .size = (uint32_t)size, .name = string_table_add(&table->names, name)});
    uint64_t first = cell_key(grid, start), last = cell_key(grid, start + size - 1);
    add_to_cell(table, first);
    if (last != first)
        add_to_cell(table, last);
    return &vector_last(&table->entries);
}

static const struct code_entry *find_in_grid(const struct code_table *table, unsigned grid, uint64_t address)
{
    const uint64_t *first = map_find(&table->cells, cell_key(grid, address));
    for (uint32_t next = first ? (uint32_t)*first : 0; next; next = table->links.items[next - 1].next) {
        const struct code_entry *entry = &table->entries.items[table->links.items[next - 1].entry];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

const struct code_entry *code_table_find(const struct code_table *table, uint64_t address)
{
    const struct code_entry *newest = NULL;
    for (unsigned grid = 0; grid < GRID_COUNT; grid++) {
        const struct code_entry *entry =
            table->grids_in_use >> grid & 1 ? find_in_grid(table, grid, address) : NULL;
        if (entry && (!newest || entry > newest))
            newest = entry;
    }
    return newest;
}
