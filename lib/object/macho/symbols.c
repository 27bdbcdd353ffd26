#include "object/macho/symbols.h"

#include <string.h>

#include "base/reader.h"

enum {
    MAX_SYMBOLS = 16 << 20,
    MAX_NAMES_SIZE = 1 << 30,
    MAX_STARTS_SIZE = 32 << 20,
    WINDOW_SIZE = 16 << 10,
};

typedef VECTOR(struct macho_symbol) symbol_vector;

/* The shared cache has one huge string table for all its images, so only the parts in use are read. */
struct string_window {
    const struct macho_image *image;
    uint64_t offset;
    size_t size;
    char bytes[WINDOW_SIZE];
};

/* Each name is still an offset in the image's string table. */
static void read_entries(const struct macho_image *image, symbol_vector *found)
{
    AUTO_TEXT bytes = {0};
    macho_read_range(image, macho_locate_table(image, image->symbol_offset),
                     (uint64_t)MIN(image->symbol_count, MAX_SYMBOLS) * MACHO_SYMBOL_SIZE, &bytes);
    struct reader table = reader_over(bytes.data, bytes.length);
    while (reader_remaining(&table) >= MACHO_SYMBOL_SIZE) {
        uint32_t name = reader_u32(&table);
        uint8_t type = reader_u8(&table);
        reader_bytes(&table, 1);
        uint16_t description = reader_u16(&table);
        uint64_t address = reader_u64(&table);
        if (name && !(type & MACHO_N_STAB) && (type & MACHO_N_TYPE) == MACHO_N_SECT)
            vector_push(found, (struct macho_symbol){.address = address,
                                                     .name = name,
                                                     .is_external = type & MACHO_N_EXT,
                                                     .is_inner = description & MACHO_N_ALT_ENTRY});
    }
}

/* Appends the string at an offset, with its NUL. False where its end cannot be read. */
static bool copy_string(struct string_window *window, uint64_t offset, struct text *names)
{
    const struct macho_image *image = window->image;
    while (offset < image->strings.size && names->length < MAX_NAMES_SIZE) {
        if (offset - window->offset >= window->size) {
            window->offset = offset;
            window->size =
                image->memory->read(image->memory, macho_locate_table(image, image->strings.offset) + offset,
                                    window->bytes, (size_t)MIN(image->strings.size - offset, WINDOW_SIZE));
            if (!window->size)
                return false;
        }
        const char *piece = window->bytes + (offset - window->offset);
        size_t room = window->size - (size_t)(offset - window->offset);
        size_t length = strnlen(piece, room);
        text_append_bytes(names, piece, MIN(length + 1, room));
        if (length < room)
            return true;
        offset += room;
    }
    return false;
}

/* The shared cache hides some local names, and assemblers leave labels of their own. */
static bool is_real_name(const char *name)
{
    return *name && strcmp(name, "<redacted>") != 0 && strncmp(name, "ltmp", 4) != 0;
}

static int compare_names(const void *left, const void *right)
{
    return COMPARE(((const struct macho_symbol *)left)->name, ((const struct macho_symbol *)right)->name);
}

/* Goes through the string table once, so that names which share bytes there share them here too. */
static void add_named(struct macho_symbols *symbols, const struct macho_image *image, symbol_vector *found)
{
    struct string_window window = {.image = image};
    uint64_t copied_from = 0;
    size_t copied_to = symbols->names.length;
    vector_sort(found, compare_names);
    vector_for_each (symbol, found) {
        if (symbol->name - copied_from >= symbols->names.length - copied_to) {
            copied_from = symbol->name;
            copied_to = symbols->names.length;
            if (!copy_string(&window, copied_from, &symbols->names))
                return;
        }
        symbol->name = (uint32_t)(copied_to + (symbol->name - copied_from));
        if (!is_real_name(symbols->names.data + symbol->name))
            continue;
        vector_push(&symbols->list, *symbol);
        symbols->starts_are_whole |= !symbol->is_external;
        if (!symbol->is_inner)
            vector_push(&symbols->starts, symbol->address);
    }
}

static void add_function_starts(struct macho_symbols *symbols, const struct macho_image *image)
{
    AUTO_TEXT bytes = {0};
    if (image->function_starts.size > MAX_STARTS_SIZE ||
        !macho_read_range(image, macho_locate_table(image, image->function_starts.offset),
                          image->function_starts.size, &bytes))
        return;
    struct reader steps = reader_over(bytes.data, bytes.length);
    uint64_t address = image->address;
    for (uint64_t step; (step = reader_uleb128(&steps));) {
        address += step;
        vector_push(&symbols->starts, address);
        symbols->starts_are_whole = true;
    }
}

static int compare_addresses(const void *left_symbol, const void *right_symbol)
{
    const struct macho_symbol *left = left_symbol, *right = right_symbol;
    if (left->address != right->address)
        return COMPARE(left->address, right->address);
    if (left->is_external != right->is_external)
        return COMPARE(left->is_external, right->is_external);
    return COMPARE(right->name, left->name);
}

void macho_symbols_add(struct macho_symbols *symbols, const struct macho_image *image)
{
    symbol_vector found = {0};
    read_entries(image, &found);
    add_named(symbols, image, &found);
    vector_deinit(&found);
    add_function_starts(symbols, image);
    vector_sort(&symbols->list, compare_addresses);
    vector_sort(&symbols->starts, compare_leading_key);
}

void macho_symbols_deinit(struct macho_symbols *symbols)
{
    vector_deinit(&symbols->list);
    vector_deinit(&symbols->starts);
    text_deinit(&symbols->names);
}

const char *macho_symbol_name(const struct macho_symbols *symbols, const struct macho_symbol *symbol)
{
    const char *name = symbols->names.data + symbol->name;
    return name[0] == '_' && name[1] ? name + 1 : name;
}

const char *macho_symbols_name_at(const struct macho_symbols *symbols, uint64_t address)
{
    size_t rank = vector_rank(&symbols->list, address);
    if (!rank || symbols->list.items[rank - 1].address != address)
        return NULL;
    return macho_symbol_name(symbols, &symbols->list.items[rank - 1]);
}

const struct macho_symbol *macho_symbols_find(const struct macho_symbols *symbols, const char *name)
{
    const struct macho_symbol *best = NULL;
    vector_for_each (symbol, &symbols->list)
        if ((!best || (symbol->is_external && !best->is_external)) &&
            strcmp(macho_symbol_name(symbols, symbol), name) == 0)
            best = symbol;
    return best;
}
