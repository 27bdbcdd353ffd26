#include "object/elf/symbols.h"

#include <libdeflate.h>
#include <string.h>

#include "base/util.h"

/* Sorting a table costs about as much as this many scans of it, and `dump` often needs fewer. */
enum { SCANS_BEFORE_SORTING = 48, MAX_NESTING = 16 };

void elf_symbols_deinit(struct elf_symbols *symbols)
{
    vector_deinit(&symbols->sources);
    vector_deinit(&symbols->functions);
    map_deinit(&symbols->plain_names);
    *symbols = (struct elf_symbols){0};
}

static bool add_source(struct elf_symbols *symbols, Elf_Data *table, Elf_Data *names)
{
    /* With a NUL at the end, every offset into the names is a string. */
    if (!table || !table->d_buf || table->d_type != ELF_T_SYM || !names || !names->d_buf || !names->d_size ||
        ((const char *)names->d_buf)[names->d_size - 1])
        return false;
    vector_push(&symbols->sources, {table, names});
    return true;
}

static bool add_section(struct elf_symbols *symbols, const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    return section && add_source(symbols, elf_getdata(section, NULL),
                                 elf_getdata(elf_getscn(file->elf, header.sh_link), NULL));
}

bool elf_symbols_add_full_table(struct elf_symbols *symbols, const struct elf_file *file)
{
    bool added = add_section(symbols, file, ".symtab");
    symbols->is_complete |= added;
    return added;
}

static uint64_t dynamic_value(const struct elf_file *file, int64_t tag)
{
    GElf_Phdr segment;
    if (!elf_file_segment(file, PT_DYNAMIC, &segment))
        return 0;
    Elf_Data *entries = elf_file_loaded_bytes(file, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* Without section headers only the hash tables tell how many symbols there are. */
static uint64_t count_exports(const struct elf_file *file)
{
    uint64_t classic = dynamic_value(file, DT_HASH);
    Elf_Data *data = elf_file_loaded_bytes(file, classic ? classic : dynamic_value(file, DT_GNU_HASH),
                                           classic ? 8 : 16 << 20, ELF_T_BYTE);
    struct reader table = data ? reader_over(data->d_buf, data->d_size) : reader_over(NULL, 0);
    uint32_t buckets = reader_u32(&table), first = reader_u32(&table);
    if (classic)
        return first;
    uint64_t filter_words = reader_u32(&table);
    reader_bytes(&table, 4 + filter_words * gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT));
    uint64_t last = 0;
    for (uint32_t i = 0; i < buckets && !table.failed; i++) {
        uint32_t start = reader_u32(&table);
        last = MAX(last, start);
    }
    reader_bytes(&table, (last - first) * 4);
    while (!table.failed && !(reader_u32(&table) & 1))
        last++;
    return table.failed ? 0 : last + 1;
}

bool elf_symbols_add_exports(struct elf_symbols *symbols, const struct elf_file *file)
{
    if (add_section(symbols, file, ".dynsym"))
        return true;
    uint64_t table = dynamic_value(file, DT_SYMTAB), names = dynamic_value(file, DT_STRTAB);
    if (!table || !names)
        return false;
    uint64_t size = count_exports(file) * gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    return add_source(symbols, elf_file_loaded_bytes(file, table, size, ELF_T_SYM),
                      elf_file_loaded_bytes(file, names, dynamic_value(file, DT_STRSZ), ELF_T_BYTE));
}

static const char *defined_name(const struct symbol_source *source, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name ||
        symbol->st_name >= source->names->d_size)
        return NULL;
    return (const char *)source->names->d_buf + symbol->st_name;
}

static void load_functions(struct elf_symbols *symbols, const struct arch *arch)
{
    vector_for_each (source, &symbols->sources) {
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(source->symbols, i, &symbol); i++) {
            const char *name = defined_name(source, &symbol);
            unsigned type = GELF_ST_TYPE(symbol.st_info);
            bool is_global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
            /* Assembly often gives no type; $a, $t, $x and $d only mark ARM code and data. */
            bool is_code =
                type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && name && *name != '$');
            if (name && is_code)
                vector_push(&symbols->functions, {symbol.st_value & ~arch->mode_bits, name,
                                                  (uint32_t)MIN(symbol.st_size, UINT32_MAX),
                                                  (uint8_t)(symbol.st_value & arch->mode_bits), is_global});
        }
    }
}

/* Among aliases, the name that a programmer would call: `read` rather than `__libc_read`. */
static bool is_better(const struct elf_symbol *symbol, const struct elf_symbol *best)
{
    if (!best || symbol->start != best->start)
        return !best || symbol->start > best->start;
    int order = COMPARE(strspn(symbol->name, "_"), strspn(best->name, "_"));
    order = order ? order : COMPARE(best->is_global, symbol->is_global);
    order = order ? order : COMPARE(strcspn(symbol->name, "@"), strcspn(best->name, "@"));
    return (order ? order : strcmp(symbol->name, best->name)) < 0;
}

bool elf_symbols_at(struct elf_symbols *symbols, const struct arch *arch, uint64_t address,
                    struct elf_symbol *found, uint64_t *next_start)
{
    if (!symbols->scans++)
        load_functions(symbols, arch);
    if (!symbols->is_sorted && symbols->scans > SCANS_BEFORE_SORTING) {
        vector_sort(&symbols->functions, compare_leading_key);
        symbols->is_sorted = true;
    }
    size_t low = 0, high = symbols->functions.count;
    if (symbols->is_sorted) {
        size_t rank = vector_rank(&symbols->functions, address);
        high = MIN(rank + 1, high);
        low = rank - MIN(rank, (size_t)MAX_NESTING);
        while (low && symbols->functions.items[low - 1].start == symbols->functions.items[low].start)
            low--;
    }

    const struct elf_symbol *holder = NULL, *label = NULL;
    uint64_t nearest = 0;
    *next_start = UINT64_MAX;
    for (size_t i = low; i < high; i++) {
        const struct elf_symbol *symbol = &symbols->functions.items[i];
        if (symbol->start > address) {
            *next_start = MIN(*next_start, symbol->start);
            continue;
        }
        if (address - symbol->start < symbol->size && is_better(symbol, holder))
            holder = symbol;
        if (!symbol->size && is_better(symbol, label))
            label = symbol;
        if (symbol->size)
            nearest = MAX(nearest, symbol->start);
    }
    if (!holder && label && label->start > nearest)
        holder = label;
    if (holder)
        *found = *holder;
    return holder != NULL;
}

struct code_range elf_symbols_gap(struct elf_symbols *symbols, uint64_t address)
{
    if (!symbols->is_sorted)
        vector_sort(&symbols->functions, compare_leading_key);
    symbols->is_sorted = true;
    const struct elf_symbol *functions = symbols->functions.items;
    size_t rank = vector_rank(&symbols->functions, address);
    return (struct code_range){rank ? MIN(functions[rank - 1].start + functions[rank - 1].size, address) : 0,
                               rank < symbols->functions.count ? functions[rank].start : UINT64_MAX};
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && name[1] == 'Z';
}

/* Leaves out the version. */
static uint64_t hash_of_name(const char *name)
{
    return libdeflate_crc32(0, name, strcspn(name, "@"));
}

/* Each runtime asks every module for its own symbols, and a scan of a large table takes milliseconds. */
static void index_plain_names(struct elf_symbols *symbols)
{
    symbols->has_plain_names = true;
    for (size_t number = 0; number < symbols->sources.count; number++) {
        const struct symbol_source *source = &symbols->sources.items[number];
        GElf_Sym symbol;
        for (int i = 1; gelf_getsym(source->symbols, i, &symbol); i++) {
            const char *name = defined_name(source, &symbol);
            uint64_t *first =
                name && !is_mangled(name) ? map_slot(&symbols->plain_names, hash_of_name(name)) : NULL;
            if (first && !*first)
                *first = (uint64_t)number << 32 | (uint32_t)i;
        }
    }
}

bool elf_symbols_named(struct elf_symbols *symbols, const char *name, uint64_t *address, uint64_t *size)
{
    if (!symbols->has_plain_names)
        index_plain_names(symbols);
    const uint64_t *first =
        is_mangled(name) ? &(uint64_t){0} : map_find(&symbols->plain_names, hash_of_name(name));
    if (!first)
        return false;
    size_t length = strlen(name);
    int i = (int)(uint32_t)*first;
    for (size_t number = (size_t)(*first >> 32); number < symbols->sources.count; number++, i = 0) {
        const struct symbol_source *source = &symbols->sources.items[number];
        for (GElf_Sym symbol; gelf_getsym(source->symbols, i, &symbol); i++) {
            const char *found = defined_name(source, &symbol);
            if (found && *found == *name && strncmp(found, name, length) == 0 &&
                (!found[length] || found[length] == '@')) {
                *address = symbol.st_value;
                if (size)
                    *size = symbol.st_size;
                return true;
            }
        }
    }
    return false;
}

const char *elf_symbols_around(const struct elf_symbols *symbols, const struct arch *arch, uint64_t address,
                               uint64_t *start)
{
    vector_for_each (source, &symbols->sources) {
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(source->symbols, i, &symbol); i++) {
            unsigned type = GELF_ST_TYPE(symbol.st_info);
            *start = symbol.st_value & ~(type == STT_FUNC ? arch->mode_bits : 0);
            if ((type == STT_FUNC || type == STT_OBJECT) && address - *start < symbol.st_size &&
                defined_name(source, &symbol))
                return defined_name(source, &symbol);
        }
    }
    return NULL;
}

void elf_symbols_list_functions(const struct elf_symbols *symbols, function_callback *callback, void *context)
{
    vector_for_each (source, &symbols->sources) {
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(source->symbols, i, &symbol); i++) {
            unsigned type = GELF_ST_TYPE(symbol.st_info);
            if ((type == STT_FUNC || type == STT_GNU_IFUNC) && defined_name(source, &symbol))
                callback(context, defined_name(source, &symbol), symbol.st_value, type == STT_GNU_IFUNC);
        }
    }
}
