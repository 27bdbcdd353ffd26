/* An object's symbol tables, from however many files they are spread over. Start with {0}. */
#pragma once

#include "base/map.h"
#include "object/elf/file.h"
#include "object/object.h"

struct elf_symbol {
    uint64_t start; /* Without the Thumb bit. */
    const char *name;
    uint32_t size; /* 0 where the file does not say. */
    uint8_t mode_bits;
    bool is_global;
};

struct symbol_source {
    Elf_Data *symbols, *names;
};

struct elf_symbols {
    VECTOR(struct symbol_source) sources;
    bool is_complete; /* Local functions are there too. */
    unsigned scans;
    bool is_sorted;
    VECTOR(struct elf_symbol) functions;
    bool has_plain_names;
    struct map
        plain_names; /* From the hash of each name that is not mangled, to its first source and index. */
};

void elf_symbols_deinit(struct elf_symbols *symbols);
/* Each returns whether the file has that table. */
bool elf_symbols_add_full_table(struct elf_symbols *symbols, const struct elf_file *file);
bool elf_symbols_add_exports(struct elf_symbols *symbols, const struct elf_file *file);

/*
 * The function that holds an address. Failing that, a symbol of no size that is the nearest before it, with
 * `next_start` set to where the next one begins.
 */
bool elf_symbols_at(struct elf_symbols *symbols, const struct arch *arch, uint64_t address,
                    struct elf_symbol *found, uint64_t *next_start);
/* The space between functions around an address that elf_symbols_at found in none. */
struct code_range elf_symbols_gap(struct elf_symbols *symbols, uint64_t address);
bool elf_symbols_named(struct elf_symbols *symbols, const char *name, uint64_t *address, uint64_t *size);
/* The name of the function or variable that holds an address; or NULL. */
const char *elf_symbols_around(const struct elf_symbols *symbols, const struct arch *arch, uint64_t address,
                               uint64_t *start);
void elf_symbols_list_functions(const struct elf_symbols *symbols, function_callback *callback,
                                void *context);
