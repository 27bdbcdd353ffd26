/* The stubs through which a file calls other files. They have no symbols, so their relocations name them. */
#pragma once

#include "object/elf/symbols.h"

/* The function that the stub at an address leads to; NULL where there is no such stub. */
const char *elf_plt_callee(const struct object *object, const struct elf_file *file,
                           struct elf_symbols *symbols, uint64_t address);
