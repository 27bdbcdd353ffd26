/* An image's defined symbols and function starts, copied out of it. Start with {0}. */
#pragma once

#include "object/macho/image.h"

struct macho_symbol {
    uint64_t address;
    uint32_t name; /* An offset in `names`. */
    bool is_external;
    bool is_inner; /* A label within a function. */
};

struct macho_symbols {
    VECTOR(struct macho_symbol) list; /* By address; of several at one, the best name comes last. */
    struct text names;
    VECTOR(uint64_t) starts; /* Of functions, in order. */
    /* Without a list of starts or local symbols, unseen functions may lie between two exported ones. */
    bool starts_are_whole;
};

/* Adds what an image has. Call it again with the image's dSYM. */
void macho_symbols_add(struct macho_symbols *symbols, const struct macho_image *image);
void macho_symbols_deinit(struct macho_symbols *symbols);

/* The name as C has it: without the underscore that the compiler adds. */
const char *macho_symbol_name(const struct macho_symbols *symbols, const struct macho_symbol *symbol);
/* NULL where no symbol is at exactly this address. */
const char *macho_symbols_name_at(const struct macho_symbols *symbols, uint64_t address);
const struct macho_symbol *macho_symbols_find(const struct macho_symbols *symbols, const char *name);
