/* What serves where a file has no .eh_frame: the rules in .ARM.exidx, and functions found in the code. */
#pragma once

#include "object/elf/exidx.h"
#include "object/elf/frame_table.h"
#include "object/elf/kept_file.h"

/* An address that seems to be called, with two of the places that seem to call it. All keep the Thumb bit. */
struct call_target {
    uint64_t address;
    uint32_t sites[2]; /* From the start of the scanned code. */
};

struct code_map {
    struct memory file;
    const struct object *object;
    const struct kept_file *kept;
    struct exidx exidx;
    code_range_vector functions;        /* Those found so far, in order. */
    VECTOR(struct call_target) targets; /* In order. */
    struct code_range scanned;
};

/* Borrows the kept file. The object must have its segments. */
void code_map_init(struct code_map *map, const struct object *object, const struct elf_file *file,
                   const struct kept_file *kept);
void code_map_deinit(struct code_map *map);
/* `within` is the most that the function could span, as far as symbols tell. */
bool code_map_find_function(struct code_map *map, const struct elf_file *file, uint64_t address,
                            struct code_range within, struct code_range *function);
