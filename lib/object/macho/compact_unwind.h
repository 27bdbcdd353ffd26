/* Apple's compact unwind information: one 32-bit encoding for each run of functions. */
#pragma once

#include "object/macho/image.h"

/* Holds from its address to the next entry's. */
struct compact_entry {
    uint64_t address;
    uint32_t encoding;   /* 0 where nothing is known. */
    uint32_t stack_size; /* From the function's code, where it is too large for the encoding. */
};

typedef VECTOR(struct compact_entry) compact_entry_vector;

/* Reads __unwind_info, in address order. Gives no entries where it is missing or corrupt. */
void compact_unwind_read(const struct macho_image *image, compact_entry_vector *entries);

/* For an x86-64 function with a large frame: the offset in it of the size that it takes from sp. */
bool compact_size_is_in_code(const struct arch *arch, uint32_t encoding, uint32_t *offset);
/* The rule between a function's prologue and its epilogue. False for an entry that defers to DWARF. */
bool compact_rule(const struct arch *arch, const struct compact_entry *entry, struct frame_rule *rule);
