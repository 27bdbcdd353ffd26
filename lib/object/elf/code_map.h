/* For 32-bit ARM, whose files have no .eh_frame: the rules in .ARM.exidx, and functions found in the code. */
#pragma once

#include "object/elf/exidx.h"
#include "object/elf/frame_table.h"
#include "object/elf/kept_file.h"

struct code_map {
    struct memory file;
    const struct object *object;
    const struct kept_file *kept;
    struct exidx exidx;
    code_range_vector functions; /* Those found so far, in order. */
};

/* Borrows the kept file. The object must have its segments. */
void code_map_init(struct code_map *map, const struct object *object, const struct elf_file *file,
                   const struct kept_file *kept);
void code_map_deinit(struct code_map *map);
/* `within` is the most that the function could span, as far as symbols tell. */
bool code_map_find_function(struct code_map *map, const struct elf_file *file, uint64_t address,
                            struct code_range within, struct code_range *function);
